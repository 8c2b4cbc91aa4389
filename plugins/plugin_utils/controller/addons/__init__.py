"""Reading the add-ons on the controller. They may hold Secrets, so nothing of their objects is kept."""
