{{- if eq .Values.watchNamespace .Release.Namespace }}
{{- fail "watchNamespace must differ from the release's namespace, or a fleet's envFrom could read the vast.ai key: install with --namespace provingfleet-system" }}
{{- end }}
{{- if and .Values.createNamespace (not (lookup "v1" "Namespace" "" .Values.watchNamespace)) }}
apiVersion: v1
kind: Namespace
{{ include "provingfleet.metadata" (list . .Values.watchNamespace "") }}
  # Deleting it deletes its fleets, which destroys their rentals.
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}
