{{- if .Values.webhook.enabled -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "provingfleet.metadata" (list . (include "provingfleet.clusterName" .) "") }}
webhooks:
  - name: admission.provingfleet.io
    admissionReviewVersions: [v1]
    # The operator judges each edit again before it acts, so its absence need lock no one out.
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    # The operator writes caBundle. It is left out here, so that no upgrade or sync resets it.
    clientConfig:
      {{- if .Values.webhook.url }}
      url: {{ .Values.webhook.url | quote }}
      {{- else }}
      service:
        name: provingfleet
        namespace: {{ .Release.Namespace | quote }}
        port: 443
        path: /admit
      {{- end }}
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Values.watchNamespace | quote }}
    rules:
      - apiGroups: [provingfleet.io]
        apiVersions: [v1alpha1]
        resources: [vastinstances]
        operations: [CREATE, UPDATE, DELETE]
        scope: Namespaced
      # These are never refused. The history learns from them who halted, deleted or approved.
      # Not CREATE: in an upgrade, the first release would judge a new fleet as an instance.
      - apiGroups: [provingfleet.io]
        apiVersions: [v1alpha1]
        resources: [provingfleets]
        operations: [UPDATE, DELETE]
        scope: Namespaced
      - apiGroups: [provingfleet.io]
        apiVersions: [v1alpha1]
        resources: [proposals]
        operations: [UPDATE]
        scope: Namespaced
{{- end }}
