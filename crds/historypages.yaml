# Generated from the models in provingfleet.api by `make generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: historypages.provingfleet.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: provingfleet.io
  names:
    kind: HistoryPage
    listKind: HistoryPageList
    plural: historypages
    singular: historypage
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: First
      type: string
      jsonPath: .spec.records[0].at
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Up to 100 records of one UTC day. Read them with `kubectl proving history`.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The records. The operator adds to them, and never changes one.
            type: object
            properties:
              records:
                description: In the order in which they were stored.
                type: array
                items:
                  description: One thing that happened.
                  type: object
                  properties:
                    key:
                      description: The same whenever this event is derived again, so that it is stored
                        once.
                      type: string
                      maxLength: 64
                    at:
                      description: When it happened.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    kind:
                      description: What happened, such as Launch, Destroy, Refusal or Halt.
                      type: string
                      maxLength: 64
                    fleet:
                      description: The fleet.
                      type: string
                      maxLength: 64
                    instance:
                      description: The VastInstance.
                      type: string
                      maxLength: 64
                    vastId:
                      description: The rental.
                      type: integer
                      format: int64
                    by:
                      description: 'The Kubernetes user, or else planner, advisor, operator or plugin.
                        Absent: not known.'
                      type: string
                      maxLength: 253
                    claimed:
                      description: '`by` is only what an annotation says, which anyone who may edit the
                        object can write.'
                      type: boolean
                    request:
                      description: Names the write that led to it. The record of kind Request for that
                        write has the user.
                      type: string
                      maxLength: 64
                    reason:
                      description: 'Why, as one constant word: a removal''s reason, a refusal''s rule,
                        or a verdict.'
                      type: string
                      maxLength: 64
                    why:
                      description: Why, in words. Some of them may be a host's or a model's.
                      type: string
                      maxLength: 400
                    machineId:
                      description: vast.ai's id of the physical machine.
                      type: integer
                      format: int64
                    gpu:
                      description: The GPUs, such as `2x RTX 4090`.
                      type: string
                      maxLength: 64
                    dollarsPerHour:
                      description: The price of a launch.
                      type: number
                    bid:
                      description: What an interruptible rental bids for its GPUs, in dollars an hour.
                      type: number
                    interruptions:
                      description: In the End of a bid, how often it was interrupted.
                      type: integer
                      format: int64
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
                    since:
                      description: In an End, when the rental began. In a Return, when the interruption
                        did.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    proofs:
                      description: In an End, all that the rental proved. In a Proofs, what it proved
                        on that UTC day.
                      type: integer
                      format: int64
                    busyHours:
                      description: The time that the day's proofs take at the machine's full rate.
                      type: number
                  required:
                  - key
                  - at
                  - kind
                maxItems: 100
        required:
        - spec
