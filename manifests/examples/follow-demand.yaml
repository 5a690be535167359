# A fleet that follows Curio's queue, and takes advice.
apiVersion: provingfleet.io/v1alpha1
kind: ProvingFleet
metadata:
  name: mainnet
spec:
  targetProofsPerHour: 500
  limits:
    maxDollarsPerHour: 12
    maxDollarsPerDay: 300
    maxDollarsPerMonth: 6000
    maxInstances: 20
    launches: {count: 3, per: 15m}
  disruption:
    # A rental with no operator and no work for this long stops itself.
    stopWithoutOperatorAfter: 2h
  offers:
    maxDollarsPerHour: 1.5
    minRam: 128Gi
    minDownloadMbps: 500
    maxDownloadDollarsPerGb: 0.01
    minReliability: 0.95
  worker:
    image: registry.example.com/cuzk:1
    mode: Cuzk
    proofs: [PoRep]
  scaling:
    mode: FollowDemand
    minProofsPerHour: 40
    scaleDownAfter: 1h30m
  # Optional. With it, machines start before the proofs are due, and Curio's verdicts count.
  demand:
    curio:
      dsnSecretRef: {name: curio, key: dsn}
  advisor:
    mode: Suggest
