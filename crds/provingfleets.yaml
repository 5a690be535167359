# Generated from the models in provingfleet.api by `make generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: provingfleets.provingfleet.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: provingfleet.io
  names:
    kind: ProvingFleet
    listKind: ProvingFleetList
    plural: provingfleets
    singular: provingfleet
    categories:
    - proving
    shortNames:
    - pf
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.targetProofsPerHour
        statusReplicasPath: .status.readyProofsPerHour
    additionalPrinterColumns:
    - name: Target
      type: integer
      jsonPath: .spec.targetProofsPerHour
    - name: Desired
      type: integer
      jsonPath: .status.desiredProofsPerHour
      priority: 1
    - name: Ready
      type: integer
      jsonPath: .status.readyProofsPerHour
    - name: Projected
      type: integer
      jsonPath: .status.projectedProofsPerHour
    - name: Queue
      type: integer
      jsonPath: .status.demand.queued
    - name: Demand
      type: string
      jsonPath: .status.demand.state
      priority: 1
    - name: $/h
      type: number
      jsonPath: .status.dollarsPerHour
    - name: $/proof
      type: number
      jsonPath: .status.dollarsPerProof
    - name: Status
      type: string
      jsonPath: .status.conditions[?(@.type=="AtCapacity")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="AtCapacity")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: A capacity in proofs per hour, held on rented vast.ai machines within limits.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The capacity to hold, and the limits to hold it within.
            type: object
            properties:
              targetProofsPerHour:
                description: The capacity to hold; in FollowDemand, the most. `kubectl scale` sets it.
                type: integer
                maximum: 1000000
                minimum: 0
                format: int64
              suspend:
                description: 'Observe only: start nothing new. The rentals keep running, and billing.'
                type: boolean
                default: false
              deletionPolicy:
                description: On deletion, drain and destroy the rentals, or Retain them as untracked.
                type: string
                enum:
                - Destroy
                - Retain
                default: Destroy
              limits:
                description: Caps on spend, instances and launches.
                type: object
                properties:
                  maxDollarsPerHour:
                    description: The cap on GPU and disk, stopped rentals included. No emergency lifts
                      it.
                    type: number
                    maximum: 1000000
                    minimum: 0
                  maxDollarsPerDay:
                    description: The cap on everything in one UTC day, traffic included.
                    type: number
                    maximum: 1000000
                    minimum: 0
                  maxDollarsPerMonth:
                    description: The cap on everything in one UTC month. It may be spent at any pace,
                      and the fleet is given back when it runs out.
                    type: number
                    maximum: 1000000
                    minimum: 0
                  minInstances:
                    description: Keep this many machines working or starting, whatever the target.
                    type: integer
                    default: 0
                    maximum: 10000
                    minimum: 0
                    format: int64
                  maxInstances:
                    description: Never hold more rentals than this, stopped ones included.
                    type: integer
                    default: 20
                    maximum: 10000
                    minimum: 0
                    format: int64
                  launches:
                    description: The rate limit on Normal launches.
                    type: object
                    properties:
                      count:
                        description: How many launches.
                        type: integer
                        default: 3
                        maximum: 1000
                        minimum: 0
                        format: int64
                      per:
                        description: The length of the sliding window.
                        type: string
                        default: 15m
                        maxLength: 32
                        x-kubernetes-validations:
                        - message: write a duration such as 90s, 15m or 1h30m; days come first, as in
                            1d12h
                          rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                    x-kubernetes-validations:
                    - fieldPath: .per
                      message: must be 1s or more
                      rule: 'duration(self.per.contains(''d'') ? ''%dms%s''.format([int(double(self.per.split(''d'')[0])
                        * 86400000.0 + 0.5), self.per.split(''d'')[1]]) : self.per) >= duration(''1s'')'
                    default:
                      count: 3
                      per: 15m
                  emergencyLaunches:
                    description: The separate rate limit on Emergency launches.
                    type: object
                    properties:
                      count:
                        description: How many launches.
                        type: integer
                        default: 10
                        maximum: 1000
                        minimum: 0
                        format: int64
                      per:
                        description: The length of the sliding window.
                        type: string
                        default: 15m
                        maxLength: 32
                        x-kubernetes-validations:
                        - message: write a duration such as 90s, 15m or 1h30m; days come first, as in
                            1d12h
                          rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                    x-kubernetes-validations:
                    - fieldPath: .per
                      message: must be 1s or more
                      rule: 'duration(self.per.contains(''d'') ? ''%dms%s''.format([int(double(self.per.split(''d'')[0])
                        * 86400000.0 + 0.5), self.per.split(''d'')[1]]) : self.per) >= duration(''1s'')'
                    default:
                      count: 10
                      per: 15m
                  headroom:
                    description: How far above the desired capacity a launch is still admitted. The planner
                      leaves it free.
                    type: string
                    default: 0%
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a whole percentage from 0% to 100%
                      rule: self.matches(r'^(100|[0-9]{1,2})%$')
                required:
                - maxDollarsPerHour
                x-kubernetes-validations:
                - fieldPath: .minInstances
                  message: minInstances must not be above maxInstances
                  rule: self.minInstances <= self.maxInstances
              offers:
                description: Which machines may be rented.
                type: object
                properties:
                  maxDollarsPerHour:
                    description: The most that one rental may cost, with its disk.
                    type: number
                    maximum: 1000000
                    minimum: 0
                  maxDollarsPerProof:
                    description: Rent nothing estimated above this, and replace what measures above it.
                    type: number
                    maximum: 1000000
                    minimum: 0
                  gpuNames:
                    description: Only these GPUs. `RTX 4090`, `4090`, `rtx4090` and `NVIDIA GeForce RTX
                      4090` all match the same card. Empty allows all.
                    type: array
                    items:
                      type: string
                      maxLength: 64
                      minLength: 1
                    maxItems: 100
                  minVram:
                    description: Memory of one GPU. A card may report 7% less than its nominal size.
                    type: string
                    default: 12.5G
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a size with its unit, such as 250Gi, 256GB or 12.5G
                      rule: self.matches(r'^[0-9]{1,7}(\.[0-9]{1,6})? ?[MGTmgt][Ii]?[Bb]?$')
                  minRam:
                    description: The rental's share of RAM. A host may report 5% less than its nominal
                      size. The least RAM is more for a fleet that makes both PoRep and Snap proofs, by
                      `worker.proofs` or `demand.curio.tasks`.
                    type: string
                    default: 128Gi
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a size with its unit, such as 250Gi, 256GB or 12.5G
                      rule: self.matches(r'^[0-9]{1,7}(\.[0-9]{1,6})? ?[MGTmgt][Ii]?[Bb]?$')
                  minCores:
                    description: The rental's share of vCPUs.
                    type: integer
                    default: 0
                    maximum: 4096
                    minimum: 0
                    format: int64
                  minCuda:
                    description: 'The CUDA version that the host''s driver must support: that of your
                      image. Absent: hosts that can run the default image, which has CUDA 12.8.'
                    type: number
                    maximum: 100
                    minimum: 0
                  minDownloadMbps:
                    description: Download bandwidth in Mbit/s.
                    type: integer
                    default: 0
                    maximum: 1000000
                    minimum: 0
                    format: int64
                  maxDownloadDollarsPerGb:
                    description: 'The host''s price for incoming traffic. Each launch downloads the proof
                      parameters: 135 GiB in mode Curio; in mode Cuzk, 44 GiB for PoRep and 33 GiB for
                      Snap.'
                    type: number
                    maximum: 1000000
                    minimum: 0
                  minReliability:
                    description: vast.ai's reliability score, from 0 to 1.
                    type: number
                    default: 0
                    maximum: 1
                    minimum: 0
                  countries:
                    description: Only these two-letter country codes. Empty allows all.
                    type: array
                    items:
                      type: string
                      pattern: ^[A-Za-z]{2}$
                    maxItems: 250
                  excludeCountries:
                    description: Never these two-letter country codes.
                    type: array
                    items:
                      type: string
                      pattern: ^[A-Za-z]{2}$
                    maxItems: 250
                  verified:
                    description: Only machines that vast.ai has verified.
                    type: boolean
                    default: false
                  capacityTypes:
                    description: 'How it may rent: OnDemand, Interruptible or both. Interruptible is a
                      bid, which costs less and can be stopped without warning. An emergency rents on
                      demand in any case.'
                    type: array
                    default:
                    - OnDemand
                    items:
                      type: string
                      enum:
                      - OnDemand
                      - Interruptible
                    maxItems: 2
                    minItems: 1
                  onDemandShare:
                    description: With Interruptible, the share of the desired capacity that stays on demand.
                    type: string
                    default: 0%
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a whole percentage from 0% to 100%
                      rule: self.matches(r'^(100|[0-9]{1,2})%$')
                default:
                  minVram: 12.5G
                  minRam: 128Gi
                  minCores: 0
                  minDownloadMbps: 0
                  minReliability: 0.0
                  verified: false
                  capacityTypes:
                  - OnDemand
                  onDemandShare: 0%
              worker:
                description: What runs on them.
                type: object
                properties:
                  image:
                    description: The worker image. In mode Curio it must be built for your cluster's version
                      of Curio.
                    type: string
                    maxLength: 1024
                    pattern: ^[^\s\v\x85\p{Z}]+$
                  mode:
                    description: Cuzk runs only the prover, behind the gateway, and gets no secret. Curio
                      runs a member of your cluster, which needs your database password.
                    type: string
                    enum:
                    - Curio
                    - Cuzk
                    default: Curio
                  proofs:
                    description: 'In mode Cuzk, the kinds of proof to serve: PoRep, Snap or both. They
                      decide the parameters, the default disk and the least RAM. Curio does not verify
                      a Snap proof of its own sectors, so listing Snap is a choice to trust the hosts.'
                    type: array
                    default:
                    - PoRep
                    items:
                      type: string
                      enum:
                      - PoRep
                      - Snap
                    maxItems: 2
                    minItems: 1
                  imagePullSecret:
                    description: A `kubernetes.io/dockerconfigjson` Secret. vast.ai and the host see this
                      login.
                    type: object
                    properties:
                      name:
                        description: Its name.
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    required:
                    - name
                  disk:
                    description: 'The rental''s disk. It cannot be resized later. Absent: 250Gi in mode
                      Curio; in mode Cuzk, 80Gi for PoRep, 60Gi for Snap and 130Gi for both.'
                    type: string
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a size with its unit, such as 250Gi, 256GB or 12.5G
                      rule: self.matches(r'^[0-9]{1,7}(\.[0-9]{1,6})? ?[MGTmgt][Ii]?[Bb]?$')
                  env:
                    description: Variables for Curio and cuzk, handed over SSH. They win over `envFrom`.
                    type: array
                    items:
                      description: One variable of the worker's environment.
                      type: object
                      properties:
                        name:
                          description: The variable's name.
                          type: string
                          maxLength: 128
                          pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                        value:
                          description: A value that is no secret.
                          type: string
                          maxLength: 8192
                        valueFrom:
                          description: A secret value.
                          type: object
                          properties:
                            secretKeyRef:
                              description: A key of a Secret.
                              type: object
                              properties:
                                name:
                                  description: Its name.
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                key:
                                  description: The key.
                                  type: string
                                  maxLength: 253
                                  minLength: 1
                              required:
                              - name
                              - key
                          required:
                          - secretKeyRef
                      required:
                      - name
                      x-kubernetes-validations:
                      - message: set value or valueFrom, not both
                        rule: '!(has(self.value) && has(self.valueFrom))'
                    maxItems: 200
                  envFrom:
                    description: Secrets and ConfigMaps whose keys become variables, handed over SSH.
                    type: array
                    items:
                      description: All keys of one object, as variables.
                      type: object
                      properties:
                        secretRef:
                          description: A Secret.
                          type: object
                          properties:
                            name:
                              description: Its name.
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          required:
                          - name
                        configMapRef:
                          description: A ConfigMap.
                          type: object
                          properties:
                            name:
                              description: Its name.
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          required:
                          - name
                      x-kubernetes-validations:
                      - message: set secretRef or configMapRef
                        rule: has(self.secretRef) != has(self.configMapRef)
                    maxItems: 20
                  layers:
                    description: Curio configuration layers over `base`.
                    type: array
                    items:
                      type: string
                      maxLength: 300
                      pattern: ^[^,\s\v\x85\p{Z}]+$
                    maxItems: 20
                  tunnel:
                    description: How the rental reaches your cluster.
                    type: object
                    properties:
                      host:
                        description: The jump host's public address.
                        type: string
                        maxLength: 253
                        pattern: ^[A-Za-z0-9_:][-A-Za-z0-9_.:]*$
                      port:
                        description: Its SSH port.
                        type: integer
                        default: 22
                        maximum: 65535
                        minimum: 1
                        format: int64
                      user:
                        description: The account to log in to.
                        type: string
                        maxLength: 64
                        pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.]*$
                      keySecretRef:
                        description: That account's private key, with no passphrase.
                        type: object
                        properties:
                          name:
                            description: Its name.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          key:
                            description: The key.
                            type: string
                            maxLength: 253
                            minLength: 1
                        required:
                        - name
                        - key
                      hostKey:
                        description: The jump host's public key, such as `ssh-ed25519 AAAA...`.
                        type: string
                        maxLength: 2048
                        pattern: ^[-a-z0-9@.]+ [A-Za-z0-9+/=]+( .*)?\n?$
                      forwards:
                        description: 'What to forward: SQL, CQL, the chain node and the storage nodes.'
                        type: array
                        items:
                          description: A port on the rental's loopback that leads to a service of the
                            cluster.
                          type: object
                          properties:
                            localPort:
                              description: The port on the rental.
                              type: integer
                              maximum: 65535
                              minimum: 1
                              format: int64
                            host:
                              description: The service's address, as the jump host sees it.
                              type: string
                              maxLength: 253
                              pattern: ^[A-Za-z0-9_:][-A-Za-z0-9_.:]*$
                            port:
                              description: The service's port.
                              type: integer
                              maximum: 65535
                              minimum: 1
                              format: int64
                          required:
                          - localPort
                          - host
                          - port
                        maxItems: 64
                        minItems: 1
                    required:
                    - host
                    - user
                    - keySecretRef
                    - hostKey
                    - forwards
                  preStart:
                    description: A shell script that runs before anything else, to open a tunnel of your
                      own kind.
                    type: string
                    maxLength: 16384
                required:
                - image
                x-kubernetes-validations:
                - fieldPath: .tunnel
                  message: 'is refused with mode Cuzk, where the gateway dials the rental: remove it'
                  rule: self.mode != 'Cuzk' || !(has(self.tunnel))
                - fieldPath: .layers
                  message: 'is refused with mode Cuzk, which runs no Curio: remove it'
                  rule: self.mode != 'Cuzk' || !(has(self.layers) && size(self.layers) > 0)
                - fieldPath: .env
                  message: 'is refused with mode Cuzk, which gives a rental no secret: remove each valueFrom'
                  rule: self.mode != 'Cuzk' || !(has(self.env) && self.env.exists(e, has(e.valueFrom)))
                - fieldPath: .envFrom
                  message: 'is refused with mode Cuzk, which gives a rental no secret: remove each secretRef'
                  rule: self.mode != 'Cuzk' || !(has(self.envFrom) && self.envFrom.exists(e, has(e.secretRef)))
                - fieldPath: .proofs
                  message: 'needs mode Cuzk: in mode Curio, the layers choose the tasks'
                  rule: self.mode == 'Cuzk' || !('Snap' in self.proofs)
              scaling:
                description: How capacity follows the target or demand.
                type: object
                properties:
                  mode:
                    description: Fixed holds the target. FollowDemand holds what Curio needs, up to the
                      target.
                    type: string
                    enum:
                    - Fixed
                    - FollowDemand
                    default: Fixed
                  minProofsPerHour:
                    description: The floor in FollowDemand. A lower target wins.
                    type: integer
                    default: 0
                    maximum: 1000000
                    minimum: 0
                    format: int64
                  scaleDownAfter:
                    description: How long capacity must be spare before it goes. A lowered target acts
                      at once.
                    type: string
                    default: 1h
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h
                      rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                  keepStoppedFor:
                    description: Stop spare machines and keep their disks this long. With 0s they are
                      destroyed.
                    type: string
                    default: 0s
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h
                      rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                  resumeLate:
                    description: Resume the warm pool when the first proof is due, not when the forecast
                      first sees it.
                    type: boolean
                    default: false
                  replaceForSavings:
                    description: Replace a working machine when a cheaper one repays the swap.
                    type: boolean
                    default: true
                  minMargin:
                    description: In FollowDemand, rent for market work only what leaves this share of
                      its pay as profit. `0%` is breaking even. Your own sectors are served whatever they
                      cost.
                    type: string
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a whole percentage from 0% to 100%
                      rule: self.matches(r'^(100|[0-9]{1,2})%$')
                default:
                  mode: Fixed
                  minProofsPerHour: 0
                  scaleDownAfter: 1h
                  keepStoppedFor: 0s
                  resumeLate: false
                  replaceForSavings: true
              demand:
                description: Where demand is read.
                type: object
                properties:
                  curio:
                    description: In mode Curio, a fleet without it has no demand, no emergency and no
                      drain. In mode Cuzk the gateway gives those, and this adds the forecast and Curio's
                      verdict on each proof.
                    type: object
                    properties:
                      dsnSecretRef:
                        description: A PostgreSQL connection string for it.
                        type: object
                        properties:
                          name:
                            description: Its name.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          key:
                            description: The key.
                            type: string
                            maxLength: 253
                            minLength: 1
                        required:
                        - name
                        - key
                      searchPath:
                        description: The schema that holds Curio's tables.
                        type: string
                        default: curio
                        maxLength: 63
                        pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                      tasks:
                        description: The task types that this fleet serves; a worker must run all of them.
                          Empty means any.
                        type: array
                        items:
                          type: string
                          enum:
                          - PoRep
                          - UpdateProve
                          - PSProve
                        maxItems: 3
                      heartbeatTimeout:
                        description: A machine whose last heartbeat is older than this is not live.
                        type: string
                        default: 3m
                        maxLength: 32
                        x-kubernetes-validations:
                        - message: write a duration such as 90s, 15m or 1h30m; days come first, as in
                            1d12h
                          rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                      claimInterval:
                        description: 'How long a cordoned worker may go on claiming tasks: one poll of
                          Curio''s.'
                        type: string
                        default: 30s
                        maxLength: 32
                        x-kubernetes-validations:
                        - message: write a duration such as 90s, 15m or 1h30m; days come first, as in
                            1d12h
                          rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                    required:
                    - dsnSecretRef
                    x-kubernetes-validations:
                    - fieldPath: .heartbeatTimeout
                      message: must be 1s or more
                      rule: 'duration(self.heartbeatTimeout.contains(''d'') ? ''%dms%s''.format([int(double(self.heartbeatTimeout.split(''d'')[0])
                        * 86400000.0 + 0.5), self.heartbeatTimeout.split(''d'')[1]]) : self.heartbeatTimeout)
                        >= duration(''1s'')'
                default: {}
              revenue:
                description: Set it to have the proof market's payments read, and shown against the cost.
                type: object
                properties:
                  dollarsPerFil:
                    description: The price of one FIL.
                    type: number
                    maximum: 1000000
                    minimum: 0
                  dollarsPerFilFrom:
                    description: The same from a ConfigMap, which a job of yours can keep up to date.
                    type: object
                    properties:
                      configMapKeyRef:
                        description: A key of a ConfigMap, which holds a plain number such as `2.35`.
                        type: object
                        properties:
                          name:
                            description: Its name.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          key:
                            description: The key.
                            type: string
                            maxLength: 253
                            minLength: 1
                        required:
                        - name
                        - key
                    required:
                    - configMapKeyRef
                x-kubernetes-validations:
                - message: set dollarsPerFil or dollarsPerFilFrom
                  rule: has(self.dollarsPerFil) != has(self.dollarsPerFilFrom)
              disruption:
                description: How machines may be removed.
                type: object
                properties:
                  diagnosisMaxAge:
                    description: How old the Diagnosis behind a stop or destroy may be.
                    type: string
                    default: 10m
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h
                      rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                  inactiveTimeout:
                    description: Destroy a rental that vast.ai has not shown running for this long.
                    type: string
                    default: 3h
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h
                      rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                  drainTimeout:
                    description: How long a removal waits for running proofs.
                    type: string
                    default: 45m
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h
                      rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                  resumeTimeout:
                    description: Cancel a start that vast.ai has queued for this long.
                    type: string
                    default: 10m
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h
                      rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                  stopWithoutOperatorAfter:
                    description: 'A rental that has had no contact from the operator and has made no proof
                      for this long stops itself, so that only its disk is billed. Absent: it runs on.
                      A change rolls nothing.'
                    type: string
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h
                      rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                  budget:
                    description: The share of the fleet that may be removed or replaced at once. One machine
                      always may.
                    type: string
                    default: 20%
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a whole percentage from 0% to 100%
                      rule: self.matches(r'^(100|[0-9]{1,2})%$')
                  budgets:
                    description: Maintenance windows, given as the times when less is allowed. They hold
                      back rolls, changes in place and swaps for savings, and never a repair, a scale-in
                      or a cap.
                    type: array
                    items:
                      description: A lower budget for voluntary disruption, which applies for a time after
                        each start.
                      type: object
                      properties:
                        budget:
                          description: The share of the fleet that may be disturbed at once. With 0%,
                            none may.
                          type: string
                          maxLength: 32
                          x-kubernetes-validations:
                          - message: write a whole percentage from 0% to 100%
                            rule: self.matches(r'^(100|[0-9]{1,2})%$')
                        schedule:
                          description: 'When it begins: five cron fields, in UTC, such as `0 9 * * mon-fri`.'
                          type: string
                          maxLength: 200
                          pattern: ^[-0-9*,/]+( +[-0-9A-Za-z*,/#]+){4}$
                        duration:
                          description: How long it lasts.
                          type: string
                          maxLength: 32
                          x-kubernetes-validations:
                          - message: write a duration such as 90s, 15m or 1h30m; days come first, as in
                              1d12h
                            rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                      required:
                      - budget
                      - schedule
                      - duration
                      x-kubernetes-validations:
                      - fieldPath: .duration
                        message: must be 1m or more
                        rule: 'duration(self.duration.contains(''d'') ? ''%dms%s''.format([int(double(self.duration.split(''d'')[0])
                          * 86400000.0 + 0.5), self.duration.split(''d'')[1]]) : self.duration) >= duration(''1m'')'
                    maxItems: 20
                x-kubernetes-validations:
                - fieldPath: .diagnosisMaxAge
                  message: must be 5s or more
                  rule: 'duration(self.diagnosisMaxAge.contains(''d'') ? ''%dms%s''.format([int(double(self.diagnosisMaxAge.split(''d'')[0])
                    * 86400000.0 + 0.5), self.diagnosisMaxAge.split(''d'')[1]]) : self.diagnosisMaxAge)
                    >= duration(''5s'')'
                - fieldPath: .inactiveTimeout
                  message: must be 1s or more
                  rule: 'duration(self.inactiveTimeout.contains(''d'') ? ''%dms%s''.format([int(double(self.inactiveTimeout.split(''d'')[0])
                    * 86400000.0 + 0.5), self.inactiveTimeout.split(''d'')[1]]) : self.inactiveTimeout)
                    >= duration(''1s'')'
                - fieldPath: .stopWithoutOperatorAfter
                  message: must be 30m or more
                  rule: '!has(self.stopWithoutOperatorAfter) || duration(self.stopWithoutOperatorAfter.contains(''d'')
                    ? ''%dms%s''.format([int(double(self.stopWithoutOperatorAfter.split(''d'')[0]) * 86400000.0
                    + 0.5), self.stopWithoutOperatorAfter.split(''d'')[1]]) : self.stopWithoutOperatorAfter)
                    >= duration(''30m'')'
                default:
                  diagnosisMaxAge: 10m
                  inactiveTimeout: 3h
                  drainTimeout: 45m
                  resumeTimeout: 10m
                  budget: 20%
              advisor:
                description: What the LLM may do.
                type: object
                properties:
                  mode:
                    description: Suggest makes dry runs that a person may approve. Apply acts, through
                      admission.
                    type: string
                    enum:
                    - Disabled
                    - Suggest
                    - Apply
                    default: Disabled
                default:
                  mode: Disabled
            required:
            - targetProofsPerHour
            - limits
            - worker
            x-kubernetes-validations:
            - fieldPath: .scaling.mode
              message: FollowDemand needs spec.demand.curio, or spec.worker.mode Cuzk
              rule: self.scaling.mode != 'FollowDemand' || has(self.demand.curio) || self.worker.mode
                == 'Cuzk'
            - fieldPath: .revenue
              message: revenue needs spec.demand.curio, whose database holds the payments
              rule: '!has(self.revenue) || has(self.demand.curio)'
            - fieldPath: .scaling.minMargin
              message: minMargin needs spec.revenue and the mode FollowDemand
              rule: '!has(self.scaling.minMargin) || (has(self.revenue) && self.scaling.mode == ''FollowDemand'')'
          status:
            description: What the fleet has, what it costs, and why it is not at its target.
            type: object
            properties:
              observedGeneration:
                description: The generation of the spec that the operator last acted on.
                type: integer
                default: -1
                format: int64
              conditions:
                description: Conditions, as kstatus reads them.
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                    status:
                      description: Whether it holds.
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      description: Why, as one constant word.
                      type: string
                    message:
                      description: Why, and what to do next.
                      type: string
                      default: ''
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    observedGeneration:
                      description: The generation of the spec that this condition describes.
                      type: integer
                      format: int64
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              desiredProofsPerHour:
                description: In Fixed mode the target, less `ownProofsPerHour`; what demand needs in FollowDemand.
                type: integer
                format: int64
              ownProofsPerHour:
                description: In Fixed mode, how much of the target your own cuzk daemons behind the gateway
                  give.
                type: integer
                format: int64
              desiredReason:
                description: Why the desired capacity is what it is.
                type: string
              desiredNeededAt:
                description: When the need fell below the desired capacity. Scale-in waits from then.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              readyProofsPerHour:
                description: The capacity of Ready machines.
                type: integer
                default: 0
                format: int64
              projectedProofsPerHour:
                description: Ready capacity, and that of machines that are starting.
                type: integer
                default: 0
                format: int64
              instances:
                description: How many rentals it has, counting stopped ones and launches whose result
                  is unknown.
                type: integer
                default: 0
                format: int64
              readyInstances:
                description: Ready machines.
                type: integer
                default: 0
                format: int64
              dollarsPerHour:
                description: GPU and disk, with launches and queued starts at full price.
                type: number
                default: 0
              dollarsPerProof:
                description: 'What a proof would cost at full load: dollarsPerHour over projected capacity.'
                type: number
              today:
                description: What the day has cost so far, by the operator's own count.
                type: object
                properties:
                  day:
                    description: The UTC day.
                    type: string
                    format: date
                  dollars:
                    description: What the day had cost at `at`.
                    type: number
                  at:
                    description: When the rate last changed.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  dollarsPerHour:
                    description: The rate since then.
                    type: number
                required:
                - day
                - dollars
                - at
                - dollarsPerHour
              yesterday:
                description: What the day before cost.
                type: object
                properties:
                  day:
                    description: The UTC day.
                    type: string
                    format: date
                  dollars:
                    description: By the operator's own count, with its allowance for traffic.
                    type: number
                required:
                - day
                - dollars
              digestDay:
                description: The last day whose digest was sent.
                type: string
                format: date
              month:
                description: What the month has cost so far, under this fleet's name.
                type: object
                properties:
                  month:
                    description: The first day of the UTC month.
                    type: string
                    format: date
                  since:
                    description: When the count began.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  dollars:
                    description: What the month had cost at `at`.
                    type: number
                    default: 0
                  trafficDollars:
                    description: The part of that which is an allowance for traffic.
                    type: number
                    default: 0
                  uncountedDollars:
                    description: The part which was added because vast.ai had charged more than the operator's
                      sum.
                    type: number
                    default: 0
                  partial:
                    description: The fleet is older than the count, and vast.ai's charges have yet to
                      fill in the rest.
                    type: boolean
                    default: false
                  at:
                    description: When the rates last changed.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  perHour:
                    description: The rates since then.
                    type: object
                    properties:
                      rent:
                        description: GPU and disk, with launches and queued starts at full price.
                        type: number
                        default: 0
                      traffic:
                        description: The traffic of proving at full capacity.
                        type: number
                        default: 0
                      staying:
                        description: What is left of `rent` once the granted removals are done.
                        type: number
                        default: 0
                      disks:
                        description: What would be left of it with every rental stopped.
                        type: number
                        default: 0
                    default:
                      rent: 0.0
                      traffic: 0.0
                      staying: 0.0
                      disks: 0.0
                required:
                - month
                - since
                - at
              earlierLaunches:
                description: Launches of a deleted fleet of this name, which still count toward the launch
                  limits.
                type: array
                items:
                  description: A launch that counts toward a launch limit.
                  type: object
                  properties:
                    at:
                      description: When it was granted.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    priority:
                      description: Which limit it counts toward.
                      type: string
                      enum:
                      - Normal
                      - Emergency
                  required:
                  - at
                  - priority
              revenue:
                description: What the proof market pays, if `spec.revenue` is set.
                type: object
                properties:
                  dollarsPerFil:
                    description: The price that is in use.
                    type: string
                  month:
                    description: The first day of the UTC month that `attoFil` and `proofs` are of.
                    type: string
                    format: date
                  attoFil:
                    description: The month's payments so far.
                    type: string
                    pattern: ^[0-9]{1,60}$
                  proofs:
                    description: How many proofs they were for.
                    type: integer
                    format: int64
                  attoFilPerProof:
                    description: What a market proof has earned of late, unpaid ones included; or else
                      the minimum ask.
                    type: string
                    pattern: ^[0-9]{1,60}$
                  trouble:
                    description: Why the price or the payments cannot be read.
                    type: string
              margin:
                description: What `scaling.minMargin` holds back.
                type: object
                properties:
                  sectorsProofsPerHour:
                    description: What your own sectors and `minProofsPerHour` need. No margin is asked
                      of this much.
                    type: integer
                    format: int64
                  heldBack:
                    description: Why market work gets less capacity than it would without a margin.
                    type: string
                  nextTrialAt:
                    description: When the market may get another machine, after one that had too little
                      work.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  trials:
                    description: Such machines in a row. Each doubles the wait, from a day up to a week.
                    type: integer
                    default: 0
                    format: int64
                  generation:
                    description: The generation of the spec that they ran under. A change of the spec
                      ends the wait.
                    type: integer
                    format: int64
                required:
                - sectorsProofsPerHour
              credit:
                description: The account's credit, updated when it has moved by a tenth.
                type: number
              demand:
                description: Curio's SNARK work.
                type: object
                properties:
                  state:
                    description: Idle, Active, WorkersDead (work waits and no prover is live) or Unknown.
                    type: string
                    enum:
                    - Idle
                    - Active
                    - WorkersDead
                    - Unknown
                  queued:
                    description: Tasks that wait, with those stranded on a dead machine.
                    type: integer
                    format: int64
                  running:
                    description: Tasks on live machines.
                    type: integer
                    format: int64
                  oldestWaitSeconds:
                    description: How long the oldest queued task has waited.
                    type: integer
                    format: int64
                  liveProvers:
                    description: Machines with a fresh heartbeat that run SNARK tasks, ours or not.
                    type: integer
                    format: int64
                  upcoming:
                    description: Proofs that the pipelines will ask for within the time that a machine
                      takes to start.
                    type: integer
                    format: int64
                  dropped:
                    description: Sectors whose proof task Curio gave up. They wait for a person, and are
                      no demand.
                    type: integer
                    format: int64
                  droppedSectors:
                    description: Up to five of them, each as miner/number.
                    type: array
                    items:
                      type: string
                  failing:
                    description: Sectors whose proof keeps failing while other proofs do not. Curio still
                      retries them.
                    type: integer
                    format: int64
                  failingSectors:
                    description: Up to five of them, each as miner/number.
                    type: array
                    items:
                      type: string
                required:
                - state
              nextLaunchAt:
                description: When the launch window has a slot again; absent while it has one.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              offers:
                description: The best offers of the last search.
                type: array
                items:
                  description: A machine with its price and estimated rate, for one fleet's disk.
                  type: object
                  properties:
                    offerId:
                      description: vast.ai's offer id.
                      type: integer
                      format: int64
                    machineId:
                      description: vast.ai's id of the physical machine.
                      type: integer
                      format: int64
                    gpuName:
                      description: The GPU model.
                      type: string
                    numGpus:
                      description: How many GPUs.
                      type: integer
                      format: int64
                    ramGib:
                      description: The rental's share of RAM.
                      type: integer
                      format: int64
                    cores:
                      description: Its share of vCPUs, if that was stated.
                      type: number
                    cpuName:
                      description: The CPU model, if that was stated.
                      type: string
                      maxLength: 64
                    diskGb:
                      description: The disk that is priced in.
                      type: number
                    country:
                      description: The two-letter code of its country.
                      type: string
                    verified:
                      description: 'Whether vast.ai had verified it when it was quoted. Absent: that was
                        not recorded.'
                      type: boolean
                    downloadMbps:
                      description: Download bandwidth in Mbit/s.
                      type: number
                      default: 0
                    downloadDollarsPerGb:
                      description: The price of incoming traffic.
                      type: number
                      default: 0
                    parametersGb:
                      description: 'What its launch downloads, in mode Cuzk. Absent: the 135 GiB of mode
                        Curio.'
                      type: number
                    dollarsPerHour:
                      description: GPU and disk, while it runs.
                      type: number
                    stoppedDollarsPerHour:
                      description: The disk alone.
                      type: number
                    proofsPerHour:
                      description: The estimated rate.
                      type: number
                    dollarsPerProof:
                      description: The estimated cost over the expected stay, with download and startup.
                      type: number
                    bid:
                      description: 'What is bid for its GPUs, in dollars an hour without the disk. Absent:
                        it is on demand.'
                      type: number
                    risk:
                      description: Set for a bid. `dollarsPerProof` includes it.
                      type: object
                      properties:
                        hoursBetweenInterruptions:
                          description: The mean time that it runs before one.
                          type: number
                        availability:
                          description: The share of the time in which it is counted on to prove, which
                            leaves a reserve.
                          type: number
                        dollarsPerProvingHour:
                          description: Pauses, restarts and successors, for each hour in which it proves.
                          type: number
                      required:
                      - hoursBetweenInterruptions
                      - availability
                      - dollarsPerProvingHour
                  required:
                  - machineId
                  - gpuName
                  - numGpus
                  - ramGib
                  - diskGb
                  - dollarsPerHour
                  - stoppedDollarsPerHour
                  - proofsPerHour
                  - dollarsPerProof
              rejectedOffers:
                description: How many offers of that search each filter turned down.
                type: object
                additionalProperties:
                  type: integer
                  format: int64
              recent:
                description: Its recent demand and offers, while the advisor is on. Written at most every
                  6 hours.
                type: object
                properties:
                  at:
                    description: When it was written. `demand` ends with the last whole hour before then.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  demand:
                    description: The proofs that fell due for this fleet in each hour of up to a week,
                      oldest first. -1 is an hour in which demand was not known.
                    type: array
                    items:
                      type: integer
                      maximum: 1000000000
                      minimum: -1
                      format: int64
                    maxItems: 168
                  offers:
                    description: The fleet's own machines, the best offers that its filters pass or hide,
                      and bids.
                    type: array
                    items:
                      description: An offer, with all that a filter or a price depends on.
                      type: object
                      properties:
                        id:
                          description: vast.ai's id of the offer, or of the fleet's own rental.
                          type: integer
                          format: int64
                        machineId:
                          description: vast.ai's id of the physical machine.
                          type: integer
                          format: int64
                        gpuName:
                          description: The GPU model.
                          type: string
                          maxLength: 64
                        numGpus:
                          description: How many GPUs.
                          type: integer
                          format: int64
                        gpuRamMb:
                          description: The memory of one GPU.
                          type: number
                        ramMb:
                          description: The rental's share of RAM.
                          type: number
                        cores:
                          description: Its share of vCPUs.
                          type: number
                        diskGb:
                          description: The most disk that may be rented.
                          type: number
                        gpuDollarsPerHour:
                          description: The price without the disk.
                          type: number
                        storageDollarsPerGbMonth:
                          description: The price of the disk.
                          type: number
                        downloadMbps:
                          description: Download bandwidth in Mbit/s.
                          type: number
                          default: 0
                        downloadDollarsPerGb:
                          description: The price of incoming traffic.
                          type: number
                          default: 0
                        reliability:
                          description: vast.ai's reliability score.
                          type: number
                          default: 0
                        cuda:
                          description: The newest CUDA that its driver supports.
                          type: number
                          default: 0
                        country:
                          description: The two-letter code of its country.
                          type: string
                          maxLength: 64
                        verified:
                          description: Whether vast.ai has verified it.
                          type: boolean
                          default: false
                        interruptible:
                          description: It is a bid, and its price is the least that may be bid.
                          type: boolean
                          default: false
                      required:
                      - id
                      - machineId
                      - gpuName
                      - numGpus
                      - gpuRamMb
                      - ramMb
                      - cores
                      - diskGb
                      - gpuDollarsPerHour
                      - storageDollarsPerGbMonth
                    maxItems: 112
                required:
                - at
              grants:
                description: Recent grants. The launch windows are counted from these.
                type: array
                items:
                  description: One edit that passed the gate.
                  type: object
                  properties:
                    sequence:
                      description: Rises with each grant, so that a newer one can be told from an older.
                      type: integer
                      format: int64
                    instance:
                      description: The VastInstance.
                      type: string
                    uid:
                      description: Its UID.
                      type: string
                    generation:
                      description: The generation of its spec that admission checked.
                      type: integer
                      format: int64
                    action:
                      description: What was allowed.
                      type: string
                      enum:
                      - Launch
                      - Resume
                      - Stop
                      - Destroy
                      - Restart
                      - Reboot
                      - Reconfigure
                      - Rebid
                    at:
                      description: When it was granted.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    priority:
                      description: The priority of a launch, which decides the launch limit that it counts
                        toward.
                      type: string
                      enum:
                      - Normal
                      - Emergency
                    quote:
                      description: The offer that a launch rents.
                      type: object
                      properties:
                        offerId:
                          description: vast.ai's offer id.
                          type: integer
                          format: int64
                        machineId:
                          description: vast.ai's id of the physical machine.
                          type: integer
                          format: int64
                        gpuName:
                          description: The GPU model.
                          type: string
                        numGpus:
                          description: How many GPUs.
                          type: integer
                          format: int64
                        ramGib:
                          description: The rental's share of RAM.
                          type: integer
                          format: int64
                        cores:
                          description: Its share of vCPUs, if that was stated.
                          type: number
                        cpuName:
                          description: The CPU model, if that was stated.
                          type: string
                          maxLength: 64
                        diskGb:
                          description: The disk that is priced in.
                          type: number
                        country:
                          description: The two-letter code of its country.
                          type: string
                        verified:
                          description: 'Whether vast.ai had verified it when it was quoted. Absent: that
                            was not recorded.'
                          type: boolean
                        downloadMbps:
                          description: Download bandwidth in Mbit/s.
                          type: number
                          default: 0
                        downloadDollarsPerGb:
                          description: The price of incoming traffic.
                          type: number
                          default: 0
                        parametersGb:
                          description: 'What its launch downloads, in mode Cuzk. Absent: the 135 GiB of
                            mode Curio.'
                          type: number
                        dollarsPerHour:
                          description: GPU and disk, while it runs.
                          type: number
                        stoppedDollarsPerHour:
                          description: The disk alone.
                          type: number
                        proofsPerHour:
                          description: The estimated rate.
                          type: number
                        dollarsPerProof:
                          description: The estimated cost over the expected stay, with download and startup.
                          type: number
                        bid:
                          description: 'What is bid for its GPUs, in dollars an hour without the disk.
                            Absent: it is on demand.'
                          type: number
                        risk:
                          description: Set for a bid. `dollarsPerProof` includes it.
                          type: object
                          properties:
                            hoursBetweenInterruptions:
                              description: The mean time that it runs before one.
                              type: number
                            availability:
                              description: The share of the time in which it is counted on to prove, which
                                leaves a reserve.
                              type: number
                            dollarsPerProvingHour:
                              description: Pauses, restarts and successors, for each hour in which it
                                proves.
                              type: number
                          required:
                          - hoursBetweenInterruptions
                          - availability
                          - dollarsPerProvingHour
                      required:
                      - machineId
                      - gpuName
                      - numGpus
                      - ramGib
                      - diskGb
                      - dollarsPerHour
                      - stoppedDollarsPerHour
                      - proofsPerHour
                      - dollarsPerProof
                    bid:
                      description: The new price of a Rebid.
                      type: number
                    reason:
                      description: The reason that a removal was allowed for. A fleet's teardown has none.
                      type: string
                      enum:
                      - Unhealthy
                      - Surplus
                      - Replaced
                      - OverLimit
                      - Inactive
                      - Interrupted
                      - Override
                    diagnosis:
                      description: The Diagnosis that justified a removal.
                      type: string
                    doneAt:
                      description: When it was carried out or given up.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    void:
                      description: The launch surely rented nothing, so it does not count toward the launch
                        limit.
                      type: boolean
                      default: false
                    by:
                      description: Which program asked for it, such as planner. The history has the Kubernetes
                        user.
                      type: string
                    claimed:
                      description: '`by` and `why` are only what an annotation says.'
                      type: boolean
                    why:
                      description: Its reason, in words.
                      type: string
                    choice:
                      description: How a launch's offer ranked.
                      type: object
                      properties:
                        offerId:
                          description: The offer that was rented.
                          type: integer
                          format: int64
                        dollarsPerProof:
                          description: Its estimated cost of a proof.
                          type: number
                        rank:
                          description: 1 is the cheapest. A dearer offer is rented if its size fits the
                            fleet better.
                          type: integer
                          format: int64
                        of:
                          description: How many offers there were.
                          type: integer
                          format: int64
                        runnerUp:
                          description: The best of the others.
                          type: object
                          properties:
                            offerId:
                              description: vast.ai's offer id.
                              type: integer
                              format: int64
                            gpu:
                              description: Its GPUs.
                              type: string
                              maxLength: 64
                            dollarsPerHour:
                              description: Its price.
                              type: number
                            dollarsPerProof:
                              description: Its estimated cost of a proof.
                              type: number
                          required:
                          - gpu
                          - dollarsPerHour
                          - dollarsPerProof
                      required:
                      - dollarsPerProof
                      - rank
                      - of
                  required:
                  - sequence
                  - instance
                  - uid
                  - generation
                  - action
                  - at
              sequence:
                description: The sequence of the newest grant.
                type: integer
                default: 0
                format: int64
              lastHalt:
                description: The newest halt or its end, for the history.
                type: object
                properties:
                  halt:
                    description: Absent once it is lifted.
                    type: string
                    enum:
                    - launches
                    - all
                  number:
                    description: Rises with each change.
                    type: integer
                    format: int64
                  at:
                    description: When the operator saw it.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                required:
                - number
                - at
              hadReady:
                description: Whether a worker has been Ready since the fleet last stood empty on purpose.
                type: boolean
                default: false
              scaleInAt:
                description: When spare machines may be removed; absent while no machine is spare.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              failedRevision:
                description: The `worker` whose canary failed. Nothing is rolled to it.
                type: string
              lessons:
                description: Rentals that did not turn out as expected.
                type: object
                properties:
                  rentals:
                    description: 'Oldest first: at most 50, each for 30 days.'
                    type: array
                    items:
                      description: One rental that did not turn out as expected.
                      type: object
                      properties:
                        vastId:
                          description: The rental.
                          type: integer
                          format: int64
                        machineId:
                          description: Its machine.
                          type: integer
                          format: int64
                        outcome:
                          description: PriceDiffered (it cost more than its offer said), NoSaving (it
                            was to replace a machine, which stayed), TooDear, OverCap, NotNeeded, or Lost
                            (it failed or was taken away).
                          type: string
                          enum:
                          - PriceDiffered
                          - NoSaving
                          - TooDear
                          - OverCap
                          - NotNeeded
                          - Lost
                        rentedAt:
                          description: When the rental began.
                          type: string
                          format: date-time
                          pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                        at:
                          description: When the outcome was seen.
                          type: string
                          format: date-time
                          pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                        dollarsPerHour:
                          description: What it cost.
                          type: number
                        offeredDollarsPerHour:
                          description: What its offer said, if that was less.
                          type: number
                        wasted:
                          description: It ended within hours of its launch, though the spec and the demand
                            still asked for it.
                          type: boolean
                          default: false
                      required:
                      - vastId
                      - machineId
                      - outcome
                      - rentedAt
                      - at
                      - dollarsPerHour
                  generation:
                    description: The generation of the spec at `changedAt`.
                    type: integer
                    format: int64
                  changedAt:
                    description: When the spec last changed or the desired capacity fell. Earlier launches
                      are not wasted.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  wastedLaunches:
                    description: How many more launches were wasted than worked, since the last machine
                      that lasted.
                    type: integer
                    default: 0
                    format: int64
                  alarming:
                    description: Launches have lately stopped adding capacity, which raises the alert
                      LaunchesWasted.
                    type: boolean
                    default: false
              alerts:
                description: The alerts that have been raised and have not recovered.
                type: array
                items:
                  type: string
              sentAlerts:
                description: The last ten alerts, oldest first.
                type: array
                items:
                  description: An alert that was raised for a fleet.
                  type: object
                  properties:
                    name:
                      description: Such as Emergency. Advisor and Explanation are the advisor's.
                      type: string
                    severity:
                      description: Info, Warning or Critical.
                      type: string
                      enum:
                      - Info
                      - Warning
                      - Critical
                    text:
                      description: What it said.
                      type: string
                    at:
                      description: When it was raised.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    overAt:
                      description: When it recovered.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    explained:
                      description: The advisor has followed it with an explanation.
                      type: boolean
                  required:
                  - name
                  - severity
                  - text
                  - at
              notes:
                description: Set while the advisor is enabled and a person has left a note on a machine.
                type: object
                properties:
                  digest:
                    description: A hash of the notes.
                    type: string
                  changedAt:
                    description: When the operator first saw them as they are.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  waitUntil:
                    description: Until then, a launch on a machine with a note waits.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                required:
                - digest
                - changedAt
                - waitUntil
              undeliveredAlerts:
                description: Alerts that have not been delivered to the alert webhook yet.
                type: array
                items:
                  type: string
              lastAdvisorAlert:
                description: The UID of the Proposal whose alert was raised last, so that a restart repeats
                  none.
                type: string
              alertTest:
                description: The newest test alert.
                type: object
                properties:
                  id:
                    description: The annotation's value. Each new one is sent once.
                    type: string
                  outcome:
                    description: Queued, Delivered, Failed (and tried again) or NoWebhook.
                    type: string
                    enum:
                    - Queued
                    - Delivered
                    - Failed
                    - NoWebhook
                  error:
                    description: Why the webhook has not taken it.
                    type: string
                required:
                - id
                - outcome
              failingAlike:
                description: Set while launches and removals go one at a time.
                type: object
                properties:
                  cause:
                    description: How they failed.
                    type: string
                  since:
                    description: When that was noticed.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  workerRevision:
                    description: The `worker` that they ran.
                    type: string
                  canaries:
                    description: Launches since then.
                    type: integer
                    default: 0
                    format: int64
                  lastCanaryAt:
                    description: The newest of them.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  removals:
                    description: Removals of failed machines since then.
                    type: integer
                    default: 0
                    format: int64
                  lastRemovalAt:
                    description: The newest of them.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                required:
                - cause
                - since
                - workerRevision
              circuitBreaker:
                description: Set while the breaker is open. `failingAlike` and `failedRevision` are derived
                  from it.
                type: object
                properties:
                  cause:
                    description: How they failed.
                    type: string
                  since:
                    description: When that was noticed.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  workerRevision:
                    description: The `worker` that they ran.
                    type: string
                  canaries:
                    description: Launches since then.
                    type: integer
                    default: 0
                    format: int64
                  lastCanaryAt:
                    description: The newest of them.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  removals:
                    description: Removals of failed machines since then.
                    type: integer
                    default: 0
                    format: int64
                  lastRemovalAt:
                    description: The newest of them.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  domain:
                    description: 'Where the fault seems to lie: in the Image, the Cluster, the Work or
                      the Operator.'
                    type: string
                    enum:
                    - Machine
                    - Work
                    - Image
                    - Cluster
                    - Operator
                  shared:
                    description: Several machines have the fault, so all launches and removals go one
                      at a time.
                    type: boolean
                    default: false
                  rollStopped:
                    description: The present `worker` failed on its canary, so nothing is rolled to it.
                    type: boolean
                    default: false
                  longestLife:
                    description: The longest that a machine was Ready before this fault. A canary must
                      outlast that.
                    type: string
                    default: 0s
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h
                      rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                  madeRoomAt:
                    description: When a machine was last removed because the caps left no room for a canary.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                required:
                - cause
                - since
                - workerRevision
                - domain
              failuresClearedAt:
                description: Failures before this time do not count toward opening the circuit breaker.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
            default:
              observedGeneration: -1
              readyProofsPerHour: 0
              projectedProofsPerHour: 0
              instances: 0
              readyInstances: 0
              dollarsPerHour: 0.0
              sequence: 0
              hadReady: false
        required:
        - spec
        x-kubernetes-validations:
        - message: 'metadata.name must have at most 50 characters: it is part of each instance''s name
            and each rental''s label'
          rule: self.metadata.name.size() <= 50
