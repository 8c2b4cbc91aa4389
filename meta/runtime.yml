requires_ansible: ">=2.16.0"
