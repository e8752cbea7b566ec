{{- $name := include "thyra.name" . -}}
{{- $autoscaling := .Values.autoscaling | default dict -}}
{{- $fewest := ternary $autoscaling.minReplicas .Values.replicas (eq (toString $autoscaling.enabled) "true") | default 2 | int -}}
{{- $authorities := .Values.caBundle | default dict -}}
{{- if and $authorities.data $authorities.volume -}}
{{- fail "caBundle takes data or a volume, not both" -}}
{{- end -}}
{{- $hasAuthorities := or $authorities.data $authorities.volume -}}
apiVersion: apps/v1
kind: Deployment
{{ include "thyra.metadata" (list . "") }}
spec:
  {{- if not $autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "thyra.labels" . | nindent 6 }}
  strategy:
    type: RollingUpdate
    {{- /* On the host's network a node has room for one Pod, so a rollout may have to free a node first. */}}
    rollingUpdate: {maxSurge: 1, maxUnavailable: {{ if and .Values.hostNetwork (gt $fewest 1) }}1{{ else }}0{{ end }}}
  template:
    metadata:
      labels:
        {{- include "thyra.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
      {{- /* Node reads its authorities once, so new ones need new Pods. */}}
      {{- with $authorities.data }}
      {{- $_ := set $annotations "thyra/ca-bundle" (sha256sum .) }}
      {{- end }}
      {{- with $annotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ quote $name }}
      # The shutdown delay, the longest webhook timeout, and time for the controllers to stop.
      terminationGracePeriodSeconds: 50
      securityContext: {{ toJson .Values.podSecurityContext }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "hostNetwork" "dnsConfig" "initContainers" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- with .Values.dnsPolicy | default (ternary "ClusterFirstWithHostNet" "" (not (not .Values.hostNetwork))) }}
      dnsPolicy: {{ . }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "thyra.labels" . | nindent 14 }}
        {{- end }}
      containers:
        - name: thyra
          image: {{ .Values.image | default (print "thyra:" .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            {{- include "thyra.arguments" . | nindent 12 }}
          env:
            - {name: HOME, value: /tmp}
            {{- if $hasAuthorities }}
            - {name: NODE_EXTRA_CA_CERTS, value: {{ ternary "/etc/thyra/authorities" (print "/etc/thyra/authorities/" ($authorities.key | default "ca.crt")) (hasKey ($authorities.volume | default dict) "hostPath") | quote }}}
            {{- end }}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          {{- with .Values.envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          ports:
            - {name: https, containerPort: {{ (.Values.ports).webhook | default 9443 }}}
            - {name: metrics, containerPort: {{ (.Values.ports).metrics | default 8000 }}}
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 3
          resources: {{ toJson .Values.resources }}
          {{- $restricted := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
          securityContext: {{ .Values.securityContext | default $restricted | toJson }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $hasAuthorities }}
            - {name: authorities, mountPath: /etc/thyra/authorities, readOnly: true}
            {{- end }}
            {{- if (.Values.callers).caConfigMap }}
            - {name: callers, mountPath: /etc/thyra/callers, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
        {{- range .Values.extraContainers }}
        - {{ toJson . }}
        {{- end }}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 64Mi}}
        {{- if $hasAuthorities }}
        {{- $source := $authorities.volume | default (dict "configMap" (dict "name" (print $name "-ca-bundle"))) }}
        - {{ merge (dict "name" "authorities") $source | toJson }}
        {{- end }}
        {{- with (.Values.callers).caConfigMap }}
        - {name: callers, configMap: {name: {{ quote . }}}}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
{{- with $authorities.data }}
---
apiVersion: v1
kind: ConfigMap
{{ include "thyra.metadata" (list $ "-ca-bundle") }}
data:
  {{ $authorities.key | default "ca.crt" | quote }}: {{ toJson . }}
{{- end }}
