"""What every vendor's adapter is built from."""
