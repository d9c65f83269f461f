"""The checks that hold each case to its evidence grade."""
