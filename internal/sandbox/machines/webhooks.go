package machines

import (
	"context"
	"crypto/tls"
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// A webhook is a validating admission webhook that fails closed.
type webhook struct {
	name      string
	operation registrationv1.OperationType
	resource  string
	// address and port are those of its Service's ready endpoint. It has none if address is "".
	address string
	port    int32
}

func (w webhook) service() string { return w.name + "-webhook" }

// syncWebhooks installs the webhooks that faults need.
func (c *cluster) syncWebhooks(ctx context.Context) error {
	faults := c.fleet.Faults
	// Nothing else in the sandbox creates PodTemplates.
	policy := webhook{name: "policy", operation: registrationv1.Create, resource: "podtemplates"}
	if faults.Trigger(fault.WebhookUnreachable) {
		policy.address, policy.port = "203.0.113.9", 443 // The sandbox has no route to this address.
	}
	errs := []error{c.keep(policy.name, policy.address != "" || faults.Trigger(fault.WebhookNoEndpoints),
		func() error { return c.addWebhook(ctx, policy) },
		func() error {
			return c.client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(ctx, policy.name, metav1.DeleteOptions{})
		})}

	// This one stays installed when its fault clears, and then answers again.
	config := webhook{name: "config", operation: registrationv1.Update, resource: "configmaps", address: "192.0.2.4", port: c.webhookPort}
	if c.installed[config.name] || faults.Has(fault.WebhookDiesInUpgrade) {
		dead := len(c.replacements) > 0 && faults.Trigger(fault.WebhookDiesInUpgrade)
		errs = append(errs,
			c.keep(config.service(), !dead, func() error { return c.serveWebhook(ctx, config) }, func() error { return c.webhook.Close() }),
			c.keep(config.name, true, func() error { return c.addWebhook(ctx, config) }, nil))
	}
	return errors.Join(errs...)
}

func (c *cluster) addWebhook(ctx context.Context, w webhook) error {
	errs := []error{c.addService(ctx, w.service())}
	if w.address != "" {
		meta := metav1.ObjectMeta{Name: w.service(), Labels: map[string]string{discoveryv1.LabelServiceName: w.service()}}
		errs = append(errs, create(ctx, c.client.DiscoveryV1().EndpointSlices(metav1.NamespaceSystem), &discoveryv1.EndpointSlice{
			ObjectMeta: meta, AddressType: discoveryv1.AddressTypeIPv4,
			Ports:     []discoveryv1.EndpointPort{{Name: new("https"), Port: &w.port}},
			Endpoints: []discoveryv1.Endpoint{{Addresses: []string{w.address}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}}},
		}))
		//nolint:staticcheck // The API server of Kubernetes 1.33 finds a webhook through Endpoints.
		errs = append(errs, create(ctx, c.client.CoreV1().Endpoints(metav1.NamespaceSystem), &corev1.Endpoints{
			ObjectMeta: meta,
			Subsets:    []corev1.EndpointSubset{{Addresses: []corev1.EndpointAddress{{IP: w.address}}, Ports: []corev1.EndpointPort{{Name: "https", Port: w.port}}}},
		}))
	}
	return errors.Join(append(errs, create(ctx, c.client.AdmissionregistrationV1().ValidatingWebhookConfigurations(), &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: w.name},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name: w.name + ".sandbox.example", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone),
			ClientConfig: registrationv1.WebhookClientConfig{
				Service: &registrationv1.ServiceReference{Namespace: metav1.NamespaceSystem, Name: w.service()}, CABundle: c.storage.authority.Cert,
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{w.operation},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{w.resource}},
			}},
		}},
	}))...)
}

// serveWebhook admits every request, until ctx ends or c.webhook is closed.
func (c *cluster) serveWebhook(ctx context.Context, w webhook) error {
	pair, err := c.storage.authority.Issue(pkix.Name{CommonName: w.name}, w.service()+"."+metav1.NamespaceSystem+".svc")
	if err != nil {
		return err
	}
	cert, err := pair.TLS()
	if err != nil {
		return err
	}
	listener, err := Listen(ctx, int(w.port))
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: http.HandlerFunc(admit), ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{cert}},
	}
	c.webhook = server
	go func() { _ = server.ServeTLS(listener, "", "") }() // It ends when the listener closes.
	return nil
}

func admit(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "the body is not an AdmissionReview", http.StatusBadRequest)
		return
	}
	review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // The client may be gone.
}
