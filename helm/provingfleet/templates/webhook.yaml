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
      - apiGroups: [provingfleet.io]
        apiVersions: [v1alpha1]
        resources: [provingfleets]
        operations: [UPDATE, DELETE]
        scope: Namespaced
      - apiGroups: [provingfleet.io]
        apiVersions: [v1alpha1]
        resources: [proposals, provingfleets/scale]
        operations: [UPDATE]
        scope: Namespaced
  # Who created a fleet. It has a path of its own, because during an upgrade the first release
  # would judge a new fleet at /admit as an instance, and refuse it.
  - name: history.provingfleet.io
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    clientConfig:
      {{- if .Values.webhook.url }}
      url: {{ printf "%s/history" .Values.webhook.url | quote }}
      {{- else }}
      service:
        name: provingfleet
        namespace: {{ .Release.Namespace | quote }}
        port: 443
        path: /admit/history
      {{- end }}
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Values.watchNamespace | quote }}
    rules:
      - apiGroups: [provingfleet.io]
        apiVersions: [v1alpha1]
        resources: [provingfleets]
        operations: [CREATE]
        scope: Namespaced
{{- end }}
