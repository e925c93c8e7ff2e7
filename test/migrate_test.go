package test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/migrate"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines"
)

const (
	widgetCRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.sandbox.example"
	admission = "/apis/admissionregistration.k8s.io/v1/"
	// unlimited is a rate that the API server cannot reach.
	unlimited = 1e6
)

// A widgetCluster is a bare control plane with a custom resource.
type widgetCluster struct {
	*world
	plane *machines.ControlPlane
}

// widgetCluster stores widgets as v1, and then makes v2 the storage version.
// Discovery prefers v3, whose schema has no fields.
func (w *world) widgetCluster(widgets int) widgetCluster {
	c := widgetCluster{w, w.crowd(0)}
	c.defineWidgets("v1", "{strategy: None}")
	var makers errgroup.Group
	makers.SetLimit(16)
	for i := range widgets {
		makers.Go(func() error {
			return c.apply(fmt.Sprint("/apis/sandbox.example/v1/namespaces/default/widgets/w", i),
				`{apiVersion: sandbox.example/v1, kind: Widget, spec: {serial: 9007199254740993, text: %s}}`, strings.Repeat("x", 1000))
		})
	}
	w.check(makers.Wait())
	c.defineWidgets("v2", "{strategy: None}")
	return c
}

// apply creates or changes the object at a path, which also gives it its name.
func (c widgetCluster) apply(at, format string, args ...any) error {
	var object unstructured.Unstructured
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), &object); err != nil {
		return err
	}
	object.SetName(path.Base(at))
	body, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	return c.plane.Client.CoreV1().RESTClient().Patch(types.ApplyPatchType).AbsPath(at).Param("fieldManager", "test").Body(body).Do(c.ctx).Error()
}

func (c widgetCluster) eventually(try func() error) {
	c.Helper()
	c.check(poll.For(c.ctx, time.Minute, 100*time.Millisecond, func(context.Context) error { return try() }))
}

// defineWidgets returns once the API server stores new widgets in the given version.
func (c widgetCluster) defineWidgets(storage, conversion string) {
	const anything = `{openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`
	c.check(c.apply(widgetCRD, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {
		group: sandbox.example, scope: Namespaced, names: {plural: widgets, kind: Widget}, conversion: %s, versions: [
		{name: v1, served: true, storage: %t, schema: %s}, {name: v2, served: true, storage: %t, schema: %[3]s},
		{name: v3, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}]}}`, conversion, storage == "v1", anything, storage == "v2"))
	c.eventually(func() error {
		if err := c.apply("/apis/sandbox.example/"+storage+"/namespaces/kube-system/widgets/probe", `{apiVersion: sandbox.example/%s, kind: Widget}`, storage); err != nil {
			return err
		}
		if c.stored("kube-system")["sandbox.example/"+storage+" 0"] != 1 {
			return fmt.Errorf("widgets are not stored as %s", storage)
		}
		return nil
	})
}

// stored reads etcd, and counts a namespace's widgets by their version and serial number.
func (c widgetCluster) stored(namespace string) map[string]int {
	prefix := "/registry/sandbox.example/widgets/" + namespace
	// The range ends at the byte after the slash.
	query := must(json.Marshal(map[string][]byte{"key": []byte(prefix + "/"), "range_end": []byte(prefix + "0")}))(c.world)
	request := must(http.NewRequestWithContext(c.ctx, http.MethodPost, c.plane.Etcd+"/v3/kv/range", bytes.NewReader(query)))(c.world)
	response, err := http.DefaultClient.Do(request)
	c.check(err)
	defer response.Body.Close()
	var found struct{ KVs []struct{ Value []byte } }
	c.check(json.NewDecoder(response.Body).Decode(&found))
	counts := map[string]int{}
	for _, kv := range found.KVs {
		var widget struct {
			APIVersion string
			Spec       struct{ Serial int64 }
		}
		c.check(json.Unmarshal(kv.Value, &widget))
		counts[fmt.Sprint(widget.APIVersion, " ", widget.Spec.Serial)]++
	}
	return counts
}

// expectStored also checks that the widgets have kept their serial number, which does not fit a float64.
func (c widgetCluster) expectStored(version string, widgets int) {
	c.Helper()
	if diff := cmp.Diff(map[string]int{"sandbox.example/" + version + " 9007199254740993": widgets}, c.stored("default")); diff != "" {
		c.Fatalf("etcd has other widgets (-want +got):\n%s", diff)
	}
}

func TestMigrationLeavesNothingAtTheOldVersion(t *testing.T) {
	scenario(t, sandbox.Config{}, func(w *world) {
		const widgets = 520 // This is more than one page.
		c := w.widgetCluster(widgets)
		c.expectStored("v1", widgets)
		w.check(c.apply("/api/v1/namespaces/leaving", `{apiVersion: v1, kind: Namespace}`))
		w.check(c.apply("/api/v1/namespaces/leaving/secrets/fixed", `{apiVersion: v1, kind: Secret, immutable: true, stringData: {a: b}}`))
		w.check(c.plane.Client.CoreV1().Namespaces().Delete(w.ctx, "leaving", metav1.DeleteOptions{}))

		result, err := migrate.Run(w.ctx, c.plane.Config, migrate.Options{Rate: unlimited})
		if err != nil || len(result.Warnings) > 0 || result.Rewritten < widgets {
			w.Fatalf("got %v, warnings %q and error %v", result, result.Warnings, err)
		}
		c.expectStored("v2", widgets)
		if again, err := migrate.Run(w.ctx, c.plane.Config, migrate.Options{Rate: unlimited}); err != nil || again.Rewritten > 0 {
			w.Errorf("a second migration gives %v and %v", again, err)
		}
	})
}

// The API server tells these failures apart only by its messages, so they are checked against a real one.
func TestMigrationNamesWhatBlocksIt(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		c := w.widgetCluster(2)
		const (
			nobody = `{url: "https://127.0.0.1:1/"}`
			rules  = `[{apiGroups: ["*"], apiVersions: ["*"], operations: [UPDATE], resources: [%s]}]`
			chosen = `{matchLabels: {hook: "yes"}}`
		)
		objects := map[string]string{"configmaps/a": "ConfigMap", "configmaps/b": "ConfigMap", "secrets/c": "Secret", "serviceaccounts/d": "ServiceAccount"}
		write := func(name string) error {
			return c.apply("/api/v1/namespaces/default/"+name, `{apiVersion: v1, kind: %s, metadata: {labels: {hook: "yes"}}}`, objects[name])
		}
		for name := range objects {
			w.check(write(name))
		}
		w.check(c.apply(admission+"validatingwebhookconfigurations/dead", `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration,
			webhooks: [{name: dead.sandbox.example, clientConfig: %s, sideEffects: None, admissionReviewVersions: [v1], objectSelector: %s, rules: `+rules+`}]}`,
			nobody, chosen, "configmaps, secrets"))
		w.check(c.apply(admission+"validatingadmissionpolicies/frozen", `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy,
			spec: {validations: [{expression: "false", message: by design}], matchConstraints: {objectSelector: %s, resourceRules: `+rules+`}}}`, chosen, "serviceaccounts"))
		w.check(c.apply(admission+"validatingadmissionpolicybindings/frozen", `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding,
			spec: {policyName: frozen, validationActions: [Deny]}}`))
		c.defineWidgets("v2", `{strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: `+nobody+`}}`)
		w.check(c.apply("/apis/apiregistration.k8s.io/v1/apiservices/v1.dead.example", `{apiVersion: apiregistration.k8s.io/v1, kind: APIService,
			spec: {group: dead.example, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: default, name: none}}}`))
		get := func(at string) error {
			return c.plane.Client.CoreV1().RESTClient().Get().AbsPath(at).Param("limit", "9").MaxRetries(0).Do(w.ctx).Error()
		}
		c.eventually(func() error {
			if get("/apis/sandbox.example/v2/widgets") == nil || !apierrors.IsServiceUnavailable(get("/apis/dead.example/v1")) ||
				write("secrets/c") == nil || write("serviceaccounts/d") == nil {
				return errors.New("the webhooks, the policy and the aggregated API are not all in force")
			}
			return nil
		})

		result, err := migrate.Run(w.ctx, c.plane.Config, migrate.Options{Rate: unlimited, RetryFor: time.Second})
		if diff := cmp.Diff([]failure.Cause{
			{Rule: failure.MigrationFailed, Key: "the discovery failed (503 Service Unavailable)", Subject: "dead.example/v1"},
			{Rule: failure.MigrationWebhook, Key: "dead.sandbox.example", Subject: "2 configmaps and 1 secret"},
			{Rule: failure.MigrationWebhook, Key: "widgets.sandbox.example (conversion)", Subject: "widgets.sandbox.example"},
		}, failure.In(err)); diff != "" {
			w.Fatalf("got %v, with other causes (-want +got):\n%s", err, diff)
		}
		w.matches("the error", err.Error(), `dead.sandbox.example cannot be called; first configmap default/.: .*connection refused`)
		w.matches("the warnings", strings.Join(result.Warnings, "\n"), `^left out 1 serviceaccount, because the policy frozen refused .*: by design$`)
	})
}

func BenchmarkScaleOfMigration(b *testing.B) {
	for _, widgets := range []int{5000, 50000} {
		b.Run(fmt.Sprint(widgets), func(b *testing.B) {
			measure(b, sandbox.Config{}, func(w *world) {
				c := w.widgetCluster(widgets)
				w.cost("migration", func() { must(migrate.Run(w.ctx, c.plane.Config, migrate.Options{Rate: unlimited}))(w) })
				c.expectStored("v2", widgets)
			})
		})
	}
}
