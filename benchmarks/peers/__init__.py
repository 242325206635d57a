"""What a user of other libraries would write."""
