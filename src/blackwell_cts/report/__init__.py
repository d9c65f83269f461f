"""What a run found, and its forms: a verdict, a terminal summary, JSON, JUnit and a page. Nothing here knows pytest."""
