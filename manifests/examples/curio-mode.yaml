# A fleet whose rentals run Curio, and reach your cluster through a jump host. Their hosts can
# read your cluster's secrets: see docs/concepts/security.md.
apiVersion: provingfleet.io/v1alpha1
kind: ProvingFleet
metadata:
  name: mainnet
spec:
  targetProofsPerHour: 500
  limits:
    maxDollarsPerHour: 12
    maxDollarsPerDay: 300
    maxInstances: 20
    launches: {count: 3, per: 15m}
  offers:
    maxDollarsPerHour: 1.5
    minRam: 128Gi
    minDownloadMbps: 500
    maxDownloadDollarsPerGb: 0.01
    minReliability: 0.95
  disruption:
    # A rental with no operator and no work for this long stops itself.
    stopWithoutOperatorAfter: 2h
  worker:
    image: registry.example.com/curio-cuzk:1
    mode: Curio
    layers: [rented-snark]
    envFrom:
      - secretRef: {name: worker}
    env:
      - {name: CURIO_DB_HOST, value: 127.0.0.1}
      # A worker must reach every storage URL. This leads them through the tunnel.
      - {name: PROVINGFLEET_SOCKS_PORT, value: "1080"}
    tunnel:
      host: jump.example.com
      user: tunnel
      keySecretRef: {name: tunnel, key: id_ed25519}
      hostKey: ssh-ed25519 AAAAReplaceThisWithTheKeyOfYourJumpHost
      forwards:
        - {localPort: 5433, host: yugabyte.internal, port: 5433}
        - {localPort: 9042, host: yugabyte.internal, port: 9042}
        - {localPort: 1234, host: lotus.internal, port: 1234}
  scaling:
    mode: FollowDemand
    minProofsPerHour: 40
    scaleDownAfter: 1h30m
  demand:
    curio:
      dsnSecretRef: {name: curio, key: dsn}
  advisor:
    mode: Suggest
