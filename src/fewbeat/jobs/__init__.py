"""What the commands do. The other parts are joined here."""
