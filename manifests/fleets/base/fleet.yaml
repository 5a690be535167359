apiVersion: provingfleet.io/v1alpha1
kind: ProvingFleet
metadata:
  name: fleet
  # Deleting a fleet destroys its rentals, so a moved or renamed file must not delete it.
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  targetProofsPerHour: 0
  limits:
    maxDollarsPerHour: 0
  disruption:
    # A rental with no operator and no work for this long stops itself.
    stopWithoutOperatorAfter: 2h
  offers:
    minReliability: 0.95
  worker:
    # This image serves both modes. In mode Curio, another network needs an image of its own.
    image: registry.example.com/curio-cuzk:1-mainnet
