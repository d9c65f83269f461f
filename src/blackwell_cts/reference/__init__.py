"""What each instruction must produce, in numpy alone. Nothing here is shared with the model."""
