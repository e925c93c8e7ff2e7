package ready

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// webhookLimit outlasts the 30 seconds that the API server may give a webhook.
const webhookLimit = 35 * time.Second

// unreachable matches errors in connecting to a webhook. One that rejects the probe object, or fails on it, is
// reachable.
var unreachable = regexp.MustCompile(`dial tcp|no endpoints available|deadline exceeded|Client\.Timeout|x509:|tls:|service "[^"]+" not found`)

var calledHost = regexp.MustCompile(`https://[\w.-]+`)

const podSpec = `{"containers": [{"name": "probe", "image": "probe"}]}`

// requiredFields make the probe object valid, since validating webhooks are not called for invalid objects.
var requiredFields = map[string]json.RawMessage{
	"Pod":         json.RawMessage(podSpec),
	"Service":     json.RawMessage(`{"ports": [{"port": 80}]}`),
	"Ingress":     json.RawMessage(`{"defaultBackend": {"service": {"name": "probe", "port": {"number": 80}}}}`),
	"PodTemplate": json.RawMessage(`{"spec": ` + podSpec + `}`),
}

type probeObject struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     json.RawMessage   `json:"spec,omitempty"`
	Template json.RawMessage   `json:"template,omitempty"`
}

// dryRun makes the API server call the webhook with a dry-run request, if it can build one that matches.
func (e *extensions) dryRun(ctx context.Context, hook webhook) error {
	collection, object, ok := e.formRequest(ctx, hook)
	if !ok {
		return nil
	}
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	err = e.client.Discovery().RESTClient().Post().AbsPath(collection).Param("dryRun", metav1.DryRunAll).
		SetHeader("Content-Type", "application/json").MaxRetries(0).Body(body).Do(ctx).Error()
	if err == nil {
		return nil
	}
	_, reason, failed := strings.Cut(err.Error(), fmt.Sprintf("failed calling webhook %q: ", hook.name))
	if failed && unreachable.MatchString(reason) {
		host := strings.TrimPrefix(calledHost.FindString(reason), "https://")
		return hook.unreachableAt(host).Errorf("cannot be reached by the API server (%s)", strings.TrimPrefix(reason, "failed to call webhook: "))
	}
	return nil
}

func (e *extensions) formRequest(ctx context.Context, hook webhook) (collection string, object probeObject, ok bool) {
	object.Metadata = metav1.ObjectMeta{Name: "readiness-probe"}
	if hook.objects != nil {
		object.Metadata.Labels = hook.objects.MatchLabels
	}
	for _, rule := range hook.rules {
		if !slices.Contains(rule.Operations, admissionv1.Create) && !slices.Contains(rule.Operations, admissionv1.OperationAll) {
			continue
		}
		root, list := e.resourcesOf(ctx, rule.Rule)
		for _, resource := range list.APIResources {
			wanted := slices.ContainsFunc(rule.Resources, func(name string) bool { return name == resource.Name || name == "*" || name == "*/*" })
			if !wanted || strings.Contains(resource.Name, "/") || !slices.Contains(resource.Verbs, "list") || !slices.Contains(resource.Verbs, "create") {
				continue
			}
			object.APIVersion, object.Kind = list.GroupVersion, resource.Kind
			object.Spec = requiredFields[resource.Kind]
			if resource.Kind == "PodTemplate" {
				object.Spec, object.Template = nil, object.Spec
			}
			if !resource.Namespaced {
				return path.Join(root, resource.Name), object, true
			}
			if namespace := e.namespaceFor(ctx, hook); namespace != "" {
				return path.Join(root, "namespaces", namespace, resource.Name), object, true
			}
		}
	}
	return "", object, false
}

// resourcesOf returns the path and the resources of a rule's first API group. The list is empty if it is not served.
func (e *extensions) resourcesOf(ctx context.Context, rule admissionv1.Rule) (root string, list metav1.APIResourceList) {
	if len(rule.APIGroups) == 0 || len(rule.APIVersions) == 0 {
		return "", list
	}
	read := func(into any, path string) {
		if body, err := e.client.Discovery().RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json").DoRaw(ctx); err == nil {
			_ = json.Unmarshal(body, into)
		}
	}
	root = "/api/v1"
	if group, version := rule.APIGroups[0], rule.APIVersions[0]; group != "" && group != "*" {
		if version == "*" {
			var served metav1.APIGroup
			read(&served, "/apis/"+group)
			version = served.PreferredVersion.Version
		}
		root = path.Join("/apis", group, version)
	}
	read(&list, root)
	return root, list
}

func (e *extensions) namespaceFor(ctx context.Context, hook webhook) string {
	selector := labels.Everything()
	if parsed, err := metav1.LabelSelectorAsSelector(hook.namespaces); err == nil && hook.namespaces != nil {
		selector = parsed
	}
	list, err := e.client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{LabelSelector: selector.String(), Limit: 1})
	if err != nil || len(list.Items) == 0 {
		return ""
	}
	return list.Items[0].Name
}
