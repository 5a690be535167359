# One machine in mode Curio, under tight caps, to prove the image and the tunnel.
apiVersion: provingfleet.io/v1alpha1
kind: ProvingFleet
metadata:
  name: trial
spec:
  targetProofsPerHour: 1
  limits:
    maxDollarsPerHour: 1
    maxDollarsPerDay: 15
    maxInstances: 1
    launches: {count: 1, per: 1h}
  offers:
    verified: true
    minDownloadMbps: 500
  disruption:
    # A rental with no operator and no work for this long stops itself.
    stopWithoutOperatorAfter: 2h
  worker:
    image: registry.example.com/curio-cuzk:1
    mode: Curio
    layers: [rented]
    envFrom:
      - secretRef: {name: worker}
    env:
      # A worker must reach every storage URL. This leads them through the tunnel.
      - {name: PROVINGFLEET_SOCKS_PORT, value: "1080"}
    tunnel:
      host: jump.example.com
      user: prover
      keySecretRef: {name: tunnel, key: id_ed25519}
      hostKey: ssh-ed25519 YourJumpHostsPublicKey
      forwards:
        - {localPort: 5433, host: 10.0.0.5, port: 5433}
        - {localPort: 9042, host: 10.0.0.5, port: 9042}
        - {localPort: 1234, host: 10.0.0.6, port: 1234}
  demand:
    curio:
      dsnSecretRef: {name: curio, key: dsn}
