---
argument_specs:
  main:
    short_description: Internal. Record the new settings, and open the way to the new endpoint
    description: One of the turns in which site.yml changes a live cluster's endpoint or encryption.
    author: The Slipway contributors
    options: {}
  encrypt:
    short_description: Internal. Have the encryption key write, or only read
    description: One of the turns in which site.yml changes a live cluster's endpoint or encryption.
    author: The Slipway contributors
    options: {}
  settle:
    short_description: Internal. Take away the former endpoint, or the key
    description: One of the turns in which site.yml changes a live cluster's endpoint or encryption.
    author: The Slipway contributors
    options: {}
  merge:
    short_description: Internal. Give a master the encryption keys of all masters
    description: It heals a cluster in which a master missed a rotation.
    author: The Slipway contributors
    options: {}
