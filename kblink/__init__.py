"""Learn any knowledge base, then map phrases and link mentions to its entities."""
