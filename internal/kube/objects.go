package kube

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
)

// PodTrouble says why a pod is not running, or returns "". It ignores a finished pod, which is its
// controller's concern.
func PodTrouble(pod *corev1.Pod) string {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return ""
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if w := c.State.Waiting; w != nil && w.Reason != "PodInitializing" {
			return strings.TrimSuffix(fmt.Sprintf("is waiting: %s: %s", w.Reason, w.Message), ": ")
		}
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return "is pending: " + cmp.Or(c.Message, c.Reason)
		}
	}
	if pod.Status.Phase != corev1.PodRunning {
		return "is " + strings.ToLower(string(cmp.Or(pod.Status.Phase, corev1.PodPending)))
	}
	for _, c := range pod.Status.ContainerStatuses {
		if !c.Ready {
			return fmt.Sprintf("is not ready (container %s, %d restarts)", c.Name, c.RestartCount)
		}
	}
	return ""
}

// PendingFor returns a certificate request's subject, without the "system:node:" prefix, and whether it is pending.
func PendingFor(request *certificatesv1.CertificateSigningRequest) (subject string, pending bool) {
	subject = request.Spec.Username
	if block, _ := pem.Decode(request.Spec.Request); block != nil {
		if parsed, err := x509.ParseCertificateRequest(block.Bytes); err == nil {
			subject = parsed.Subject.CommonName
		}
	}
	return strings.TrimPrefix(subject, "system:node:"), len(request.Status.Conditions) == 0
}
