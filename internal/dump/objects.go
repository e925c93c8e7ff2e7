package dump

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
)

// line writes one fact on one line, for grep and for the diagnosis.
func line(w io.Writer, format string, args ...any) error {
	_, err := fmt.Fprintln(w, strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " "))
	return err
}

// fromAPI writes a file of diagnostics/ from the API server.
func (d *dumper) fromAPI(out *sink, name string, fill func(*apiServer, io.Writer) error) error {
	api, err := d.api()
	if err != nil {
		return err
	}
	return out.write("diagnostics/"+name, func(w io.Writer) error { return fill(api, w) })
}

func (d *dumper) events(ctx context.Context, out *sink) error {
	return d.fromAPI(out, "events.txt", func(api *apiServer, w io.Writer) error {
		return each(ctx, api.CoreV1().Events(""), func(e *corev1.Event) error {
			at := cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
			o := e.InvolvedObject
			return line(w, "%s %s %s %s %s/%s (%d times): %s", at.UTC().Format(time.RFC3339), e.Type, e.Reason, o.Kind, o.Namespace, o.Name, max(e.Count, 1), e.Message)
		})
	})
}

func (d *dumper) conditions(ctx context.Context, out *sink) error {
	return d.fromAPI(out, "conditions.txt", func(api *apiServer, w io.Writer) error {
		return errors.Join(
			each(ctx, api.CoreV1().Nodes(), func(node *corev1.Node) (err error) {
				for _, c := range node.Status.Conditions {
					err = line(w, "node %s has condition %s=%s (%s) %s", node.Name, c.Type, c.Status, c.Reason, c.Message)
				}
				return err
			}),
			each(ctx, api.CoreV1().Pods(""), func(pod *corev1.Pod) error {
				if trouble := kube.PodTrouble(pod); trouble != "" {
					return line(w, "pod %s/%s %s", pod.Namespace, pod.Name, trouble)
				}
				return nil
			}))
	})
}

func (d *dumper) certificateRequests(ctx context.Context, out *sink) error {
	return d.fromAPI(out, "certificate-requests.txt", func(api *apiServer, w io.Writer) error {
		return each(ctx, api.CertificatesV1().CertificateSigningRequests(), func(request *certificatesv1.CertificateSigningRequest) error {
			if subject, pending := kube.PendingFor(request); pending {
				return line(w, "certificate request %s of %s is pending (%s)", request.Name, subject, request.Spec.SignerName)
			}
			return nil
		})
	})
}

func (d *dumper) extensions(ctx context.Context, out *sink) error {
	webhooks := d.fromAPI(out, "webhooks.yaml", func(api *apiServer, w io.Writer) error {
		validating, err := api.AdmissionregistrationV1().ValidatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		mutating, err := api.AdmissionregistrationV1().MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		return writeYAML(w, struct{ Validating, Mutating any }{validating.Items, mutating.Items})
	})
	return cmp.Or(webhooks, d.fromAPI(out, "apiservices.txt", func(api *apiServer, w io.Writer) error {
		body, err := kube.Get(ctx, api.Discovery().RESTClient(), "/apis/apiregistration.k8s.io/v1/apiservices")
		if err != nil {
			return err
		}
		var list struct {
			Items []struct {
				Metadata metav1.ObjectMeta
				Status   struct{ Conditions []metav1.Condition }
			}
		}
		err = json.Unmarshal(body, &list)
		for _, service := range list.Items {
			for _, c := range service.Status.Conditions {
				state := "available"
				if c.Status != metav1.ConditionTrue {
					state = "not available"
				}
				err = line(w, "APIService %s is %s (%s: %s)", service.Metadata.Name, state, c.Reason, c.Message)
			}
		}
		return err
	}))
}
