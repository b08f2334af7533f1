"""What comes from the user: their sound, words and keys, and who may have them."""
