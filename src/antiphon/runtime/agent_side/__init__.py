"""What goes to the user: responses, from their request to the last sound that is heard."""
