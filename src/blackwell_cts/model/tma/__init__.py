"""The tensor memory accelerator: tensor maps, and which bytes a copy moves."""
