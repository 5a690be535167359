# One look at one rental. `kubectl proving diagnose NAME` makes one and waits for its verdict.
apiVersion: provingfleet.io/v1alpha1
kind: Diagnosis
metadata:
  name: mainnet-by-hand-1
spec:
  instance: mainnet-by-hand
