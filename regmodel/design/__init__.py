"""From a user's table to terms, their columns, and the scaled moments that every search works on."""
