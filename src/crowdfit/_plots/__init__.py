"""What the public plots share: safe text, colours, and the plane that items are drawn on."""
