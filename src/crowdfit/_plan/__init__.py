"""Plans which item to send to whom next."""
