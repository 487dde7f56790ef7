"""The named recipes: one `ml_collections` config file each."""
