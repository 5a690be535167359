# Neither Application has a resources finalizer, so deleting one deletes nothing else.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: provingfleet
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/storage/provingfleet.git
    targetRevision: main
    path: helm/provingfleet
    helm:
      valuesObject:
        image: {repository: registry.example.com/provingfleet}
  destination: {server: "https://kubernetes.default.svc", namespace: provingfleet-system}
  syncPolicy:
    # Without the operator, rentals keep billing and nothing watches them.
    automated: {prune: false, selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true, RespectIgnoreDifferences=true]
  ignoreDifferences:
    - group: admissionregistration.k8s.io
      kind: ValidatingWebhookConfiguration
      jqPathExpressions: [".webhooks[]?.clientConfig.caBundle"]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: fleet-mainnet
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/storage/provingfleet.git
    targetRevision: main
    path: manifests/fleets/overlays/mainnet
  destination: {server: "https://kubernetes.default.svc", namespace: proving}
  syncPolicy:
    # The fleet itself carries Prune=false,Delete=false.
    automated: {prune: true, selfHeal: true}
    # The CRDs come with the other Application.
    retry: {limit: 10}
