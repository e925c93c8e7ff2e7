package ready

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// extensions is the gate for what the API server itself calls: aggregated APIs and admission webhooks.
type extensions struct {
	*checker
	probes probes
}

func extensionsGate(c *checker) gate {
	return gate{check: (&extensions{checker: c}).check, after: []string{API}, whileFailing: fromMemory, whilePassing: fromMemory}
}

// A webhook is a validating or mutating admission webhook.
type webhook struct {
	name                string
	service             *admissionv1.ServiceReference
	rules               []admissionv1.RuleWithOperations
	namespaces, objects *metav1.LabelSelector
}

func (w webhook) unreachableAt(service string) failure.Cause {
	return failure.Cause{Rule: failure.WebhookUnreachable, Key: service, Detail: w.name}
}

// failClosed returns the webhooks whose failure fails requests.
func (v *view) failClosed() map[string]webhook {
	hooks := map[string]webhook{}
	add := func(configuration string, policy *admissionv1.FailurePolicyType, hook webhook) {
		if ptr.Deref(policy, admissionv1.Fail) == admissionv1.Fail && len(hook.rules) > 0 {
			hooks[configuration+"/"+hook.name] = hook
		}
	}
	for _, c := range all(v.validating) {
		for _, w := range c.Webhooks {
			add("validating/"+c.Name, w.FailurePolicy, webhook{w.Name, w.ClientConfig.Service, w.Rules, w.NamespaceSelector, w.ObjectSelector})
		}
	}
	for _, c := range all(v.mutating) {
		for _, w := range c.Webhooks {
			add("mutating/"+c.Name, w.FailurePolicy, webhook{w.Name, w.ClientConfig.Service, w.Rules, w.NamespaceSelector, w.ObjectSelector})
		}
	}
	return hooks
}

// served returns NAMESPACE/NAME of each service that has a ready endpoint.
func (v *view) served() map[string]bool {
	served := map[string]bool{}
	for _, slice := range all(v.slices) {
		if slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) }) {
			served[slice.Namespace+"/"+slice.Labels[discoveryv1.LabelServiceName]] = true
		}
	}
	return served
}

func (e *extensions) check(ctx context.Context) error {
	v, err := e.current(ctx)
	if err != nil {
		return err
	}
	hooks, served := v.failClosed(), v.served()
	lacksEndpoints := func(hook webhook) bool {
		return hook.service != nil && !served[hook.service.Namespace+"/"+hook.service.Name]
	}
	// The key includes the state of the endpoints, so that a change in them discards the cached result.
	byKey := map[string]webhook{}
	for key, hook := range hooks {
		byKey[fmt.Sprint(key, lacksEndpoints(hook))] = hook
	}
	e.probes.run(slices.Collect(maps.Keys(byKey)), func(key string) error {
		ctx, cancel := poll.Within(ctx, webhookLimit)
		defer cancel()
		hook := byKey[key]
		if lacksEndpoints(hook) && !e.isExternalName(ctx, hook.service) {
			service := hook.service.Namespace + "/" + hook.service.Name
			return hook.unreachableAt(service).Errorf("has no ready endpoints behind service %s", service)
		}
		return e.dryRun(ctx, hook)
	})
	problems := v.unavailableAPIs()
	for key, hook := range byKey {
		if err := e.probes.results[key].err; err != nil {
			problems = append(problems, problem{text: fmt.Sprintf("webhook %s %v", hook.name, err), cause: cmp.Or(failure.In(err)...)})
		}
	}
	return waitingOn("API extensions", sorted(problems))
}

func (e *extensions) isExternalName(ctx context.Context, ref *admissionv1.ServiceReference) bool {
	service, err := e.client.CoreV1().Services(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	return err == nil && service.Spec.Type == corev1.ServiceTypeExternalName
}

func (v *view) unavailableAPIs() []problem {
	var problems []problem
	for _, object := range all(v.apiServices) {
		var api struct {
			Status struct {
				Conditions []metav1.Condition `json:"conditions"`
			} `json:"status"`
		}
		reason := "it has no status yet"
		if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &api) != nil {
			continue
		}
		for _, c := range api.Status.Conditions {
			if c.Type == "Available" {
				reason = c.Reason + ": " + c.Message
				if c.Status == metav1.ConditionTrue {
					reason = ""
				}
			}
		}
		if reason != "" {
			problems = append(problems, problem{
				text:  fmt.Sprintf("APIService %s is not available (%s)", object.GetName(), reason),
				cause: failure.Cause{Rule: failure.APIServiceDown, Subject: object.GetName()},
			})
		}
	}
	return problems
}
