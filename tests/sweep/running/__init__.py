"""One run of the real ansible-playbook on a modelled world."""
