"""What a run holds and writes, whether the command or plain pytest leads it. No hook of pytest is here."""
