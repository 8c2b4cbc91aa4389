---
# Replace this self-signed issuer with your own CA, or with ACME.
apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata:
  name: self-signed
spec:
  selfSigned: {}
