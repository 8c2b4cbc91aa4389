"""The pod networks' manifests."""
