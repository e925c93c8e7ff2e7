package migrate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
	"pgregory.net/rapid"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

var (
	configMap = schema.GroupResource{Resource: "configmaps"}
	widget    = schema.GroupResource{Group: "a.example", Resource: "widgets"}
)

// The server fails a request for events, for a subresource, or for widgets in the version that is not stored.
func TestEachObjectIsWrittenOnce(t *testing.T) {
	s := newServer(map[string]int{configMaps: 9, widgets: 4})
	s.once("PATCH "+widgets+"/o2", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"metadata": {"resourceVersion": "1"}}`) })
	var progress []string
	result := s.passes(t, Options{Progress: func(line string) { progress = append(progress, line) }})
	if want := "checked 13 objects of 3 resources, and rewrote 12"; result.String() != want || s.count("PATCH") != 13 {
		t.Errorf("got %q after %d writes, want %q", result, s.count("PATCH"), want)
	}
	if len(progress) == 0 || progress[0] != "4 objects so far, now at configmaps (resource 1 of 3)" {
		t.Errorf("the progress was %q", progress)
	}
}

func TestAnswersThatPass(t *testing.T) {
	const write, secondPage = "PATCH " + configMaps + "/o1", "GET " + configMaps + " from 4"
	for name, c := range map[string]struct {
		call              string
		answer            http.HandlerFunc
		writes, rewritten int
	}{
		"deleted":                  {write, answer(apierrors.NewNotFound(configMap, "o1")), 6, 5},
		"written by another":       {write, answer(apierrors.NewConflict(configMap, "o1", errors.New("modified"))), 6, 5},
		"conflict of a quota":      {write, answer(apierrors.NewConflict(schema.GroupResource{Resource: "resourcequotas"}, "o1", errors.New("modified"))), 7, 6},
		"throttled":                {write, answer(apierrors.NewTooManyRequests("slow down", 0)), 7, 6},
		"unavailable":              {write, plain(503), 7, 6},
		"timed out":                {write, answer(apierrors.NewTimeoutError("too slow", 0)), 7, 6},
		"connection lost":          {write, hangUp, 7, 6},
		"webhook that comes back":  {write, answer(deadWebhook), 7, 6},
		"admission still starting": {write, answer(apierrors.NewForbidden(configMap, "o1", errors.New("not yet ready to handle request"))), 7, 6},
		"expired, with a token":    {secondPage, expired("new-4"), 6, 6},
		"expired, without a token": {secondPage, expired(""), 10, 10},
		"list cut short":           {secondPage, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"items": [`) }, 6, 6},
		"discovery unavailable":    {"GET /api/v1", plain(503), 6, 6},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newServer(map[string]int{configMaps: 6}).once(c.call, c.answer)
			if result := s.passes(t, Options{}); s.count("PATCH") != c.writes || result.Rewritten != c.rewritten {
				t.Errorf("got %v after %d writes, want %d rewritten after %d", result, s.count("PATCH"), c.rewritten, c.writes)
			}
		})
	}
}

func TestAnswersThatFailOrWarn(t *testing.T) {
	const (
		core, custom = "PATCH " + configMaps, "PATCH " + widgets
		denial       = `admission webhook "hook.example" denied the request: no`
		policy       = `ValidatingAdmissionPolicy 'frozen' with binding 'all' denied request: no`
	)
	invalid := answer(apierrors.NewInvalid(schema.GroupKind{Kind: "Widget"}, "o0", field.ErrorList{field.Invalid(field.NewPath("spec", "size"), 7, "too big")}))
	forbidden := func(r schema.GroupResource, why string) http.HandlerFunc {
		return answer(apierrors.NewForbidden(r, "o0", errors.New(why)))
	}
	terminating := statusError(403, "no")
	terminating.ErrStatus.Details = &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause}}}
	for name, c := range map[string]struct {
		calls       string
		answer      http.HandlerFunc
		oldVersions bool
		// rule is empty for a warning.
		rule    failure.Rule
		says    string
		retried bool
	}{
		"dead webhook": {calls: core, answer: answer(deadWebhook), rule: failure.MigrationWebhook, retried: true,
			says: `1 configmap, because the webhook hook.example cannot be called; first configmap ns/o0: Post "https://hook.ns.svc:443/?timeout=10s": no endpoints`},
		"dead conversion webhook": {calls: "GET " + widgets, answer: answer(statusError(500, `conversion webhook for a.example/v2, Kind=Widget failed: Post "https://a": EOF`)),
			rule: failure.MigrationWebhook, retried: true, says: "widgets.a.example, because the webhook widgets.a.example (conversion) cannot be called: Post"},
		"always throttled":        {calls: core, answer: plain(429), rule: failure.MigrationFailed, retried: true, says: "the write failed (429 Too Many Requests)"},
		"list fails":              {calls: "GET " + widgets, answer: plain(500), rule: failure.MigrationFailed, retried: true, says: "widgets.a.example, because the list failed (500"},
		"dead aggregated API":     {calls: "GET /apis/a.example/v2", answer: plain(503), rule: failure.MigrationFailed, retried: true, says: "a.example/v2, because the discovery failed (503"},
		"token always expired":    {calls: "GET " + widgets, answer: expired("new-0"), rule: failure.MigrationFailed, retried: true, says: "the list failed (410 Gone)"},
		"core API missing":        {calls: "GET " + configMaps, answer: plain(404), rule: failure.MigrationFailed, says: "configmaps, because the list failed (404"},
		"APIServices unknown":     {calls: "GET " + apis, answer: plain(404), rule: failure.MigrationFailed, says: "the aggregated APIs, because the discovery failed (404"},
		"method not allowed":      {calls: core, answer: plain(405), rule: failure.MigrationFailed, says: "the write failed (405"},
		"not authorized":          {calls: custom, answer: forbidden(widget, `User "u" cannot patch resource "widgets"`), rule: failure.MigrationRefused, says: "authorization refused"},
		"forbidden by a proxy":    {calls: core, answer: plain(403), rule: failure.MigrationRefused, says: "authorization refused"},
		"list not authorized":     {calls: "GET " + secrets, answer: plain(401), rule: failure.MigrationRefused, says: "secrets, because authorization refused"},
		"invalid built-in object": {calls: core, answer: invalid, rule: failure.MigrationRefused, says: "validation refused the request; first configmap ns/o0: spec.size (FieldValueInvalid)"},
		"invalid and maybe old":   {calls: custom, answer: invalid, oldVersions: true, rule: failure.MigrationRefused, says: "1 widget.a.example, because validation refused"},
		"denied and maybe old":    {calls: custom, answer: answer(statusError(404, denial)), oldVersions: true, rule: failure.MigrationRefused, says: "the webhook hook.example refused"},
		"policy and maybe old":    {calls: custom, answer: forbidden(widget, policy), oldVersions: true, rule: failure.MigrationRefused, says: "the policy frozen refused"},

		"invalid custom object":  {calls: custom, answer: invalid, says: "validation refused an unchanged write"},
		"denied by a webhook":    {calls: custom, answer: answer(statusError(500, denial)), says: "the webhook hook.example refused an unchanged write; first widget.a.example ns/o0: no"},
		"denied by a policy":     {calls: core, answer: forbidden(configMap, policy), says: "the policy frozen refused an unchanged write"},
		"denied by a plugin":     {calls: core, answer: forbidden(configMap, "over the limit"), says: "admission refused an unchanged write"},
		"namespace gone":         {calls: core, answer: answer(apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, "o0")), says: "the namespace is being deleted"},
		"namespace terminating":  {calls: core, answer: answer(terminating), says: "the namespace is being deleted"},
		"CRD deleted":            {calls: "GET " + widgets, answer: plain(404), says: "widgets.a.example, because the API was removed"},
		"version removed":        {calls: "GET /apis/a.example/v2", answer: plain(404), says: "a.example/v2, because the API was removed"},
		"extension is read-only": {calls: custom, answer: plain(405), says: "the API does not allow the request"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newServer(map[string]int{configMaps: 1, secrets: 1, widgets: 1}).always(c.calls, c.answer)
			if c.oldVersions {
				s.documents[crds] = widgetCRD(`"v2", "v1"`)
			}
			result, err := s.migrate(t.Context(), Options{RetryFor: briefly})
			if retried := s.count(c.calls) > 1; retried != c.retried || result.Rewritten < 2 {
				t.Errorf("got %v after %d such calls", result, s.count(c.calls))
			}
			if c.rule == "" {
				if err != nil || result.Failed != 0 || len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], c.says) {
					t.Fatalf("got warnings %q and error %v, want a warning with %q", result.Warnings, err, c.says)
				}
				return
			}
			causes := failure.In(err)
			if len(causes) != 1 || causes[0].Rule != c.rule || !strings.Contains(err.Error(), c.says) {
				t.Fatalf("got %v with causes %v, want %s with %q", err, causes, c.rule, c.says)
			}
			d, _ := diagnose.Log(t.Context(), strings.NewReader(err.Error()))
			if len(d.Findings) != 1 || d.Findings[0].Rule != string(c.rule) || !strings.Contains(d.Findings[0].Summary, causes[0].Key) ||
				!slices.Equal(d.Findings[0].Subjects, []string{causes[0].Subject}) {
				t.Errorf("the text %q is diagnosed as %v, unlike its cause %v", err, d.Findings, causes[0])
			}
		})
	}
}

func TestResourcesThatCannotBeWrittenWarn(t *testing.T) {
	for want, documents := range map[string]map[string]string{
		"the aggregated API has no storage version":                  {crds: `{}`, apis: `{"items": [{"spec": {"group": "a.example", "version": "v2", "service": {}}}]}`},
		"discovery offers no version of the CRD that can be written": {"/apis": `{}`},
	} {
		s := newServer(map[string]int{widgets: 1})
		for path, document := range documents {
			s.documents[path] = document
		}
		result, err := s.migrate(t.Context(), Options{})
		if err != nil || !slices.Equal(result.Warnings, []string{"left out widgets.a.example, because " + want}) {
			t.Errorf("got warnings %q and error %v, want %q", result.Warnings, err, want)
		}
	}
}

func TestAnInvalidObjectThatIsBeingDeletedWarns(t *testing.T) {
	s := newServer(nil).always("PATCH", answer(statusError(422, "no")))
	s.documents[configMaps] = `{"items": [{"metadata": {"namespace": "ns", "name": "o0", "deletionTimestamp": "2026-01-01T00:00:00Z"}}]}`
	if result, err := s.migrate(t.Context(), Options{}); err != nil || len(result.Warnings) != 1 {
		t.Errorf("got warnings %q and error %v", result.Warnings, err)
	}
}

func TestADeadWebhookIsOneFailureAndOneRetryPeriod(t *testing.T) {
	s := newServer(map[string]int{configMaps: 32, secrets: 2, widgets: 3}).always("PATCH /api/v1/", answer(deadWebhook))
	result, err := s.migrate(t.Context(), Options{RetryFor: briefly})
	want := []failure.Cause{{Rule: failure.MigrationWebhook, Key: "hook.example", Subject: "32 configmaps and 2 secrets"}}
	if diff := cmp.Diff(want, failure.In(err)); diff != "" || strings.Contains(err.Error(), "\n") || result.Failed != 34 || result.Rewritten != 3 {
		t.Errorf("got %v and %v\n%s", result, err, diff)
	}
	if n := s.count("PATCH " + secrets); n != 2 {
		t.Errorf("the 2 secrets got %d writes, after the retries had failed for other objects", n)
	}
}

func TestASlowDeadWebhookIsNotTriedForEachObject(t *testing.T) {
	s := newServer(map[string]int{configMaps: 100, secrets: 2}).always("PATCH "+configMaps, func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(briefly / 6)
		answer(deadWebhook)(w, r)
	})
	result, err := s.migrate(t.Context(), Options{RetryFor: briefly})
	if result.Failed != 100 || result.Rewritten != 2 || s.count("PATCH "+configMaps+"/o99") != 0 || !strings.Contains(fmt.Sprint(err), "of them not tried") {
		t.Errorf("got %v and %v after %d writes", result, err, s.count("PATCH"))
	}
}

func TestALostServerEndsTheMigration(t *testing.T) {
	s := newServer(map[string]int{configMaps: 1})
	s.intercept = func(string, int) http.HandlerFunc {
		if s.count("PATCH") > 0 {
			return hangUp
		}
		return nil
	}
	_, err := s.migrate(t.Context(), Options{RetryFor: briefly})
	want := []failure.Cause{
		{Rule: failure.MigrationFailed, Key: "the connection failed (no answer)", Subject: "the remaining objects"},
		{Rule: failure.MigrationFailed, Key: "the write failed (no answer)", Subject: "1 configmap"},
	}
	if diff := cmp.Diff(want, failure.In(err)); diff != "" || s.count("GET "+secrets) != 0 {
		t.Errorf("got %v\n%s", err, diff)
	}
}

// Only lower bounds on the time are checked, which a busy machine cannot break.
func TestTheMigrationWaits(t *testing.T) {
	for name, c := range map[string]struct {
		server *server
		rate   int
	}{
		"for its rate":           {newServer(map[string]int{configMaps: 21}), 20},
		"for its default rate":   {newServer(map[string]int{configMaps: defaultRate + 1}), -1},
		"for a Status' delay":    {newServer(nil).once("GET /apis", answer(apierrors.NewTooManyRequests("slow down", 1))), 0},
		"for a Retry-After line": {newServer(nil).once("GET /apis", throttle("1")), 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			start := time.Now()
			if c.server.passes(t, Options{Rate: c.rate}); time.Since(start) < 990*time.Millisecond {
				t.Errorf("it took only %s", time.Since(start))
			}
		})
	}
}

func throttle(seconds string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", seconds)
		plain(429)(w, r)
	}
}

// A migration that missed the cancellation would hang.
func TestCancellingStopsIt(t *testing.T) {
	for name, then := range map[string]http.HandlerFunc{
		"in a request": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"in a pause":   throttle("3000"),
	} {
		ctx, cancel := context.WithCancelCause(t.Context())
		signal := errors.New("a signal")
		s := newServer(map[string]int{configMaps: 100}).always("PATCH", func(w http.ResponseWriter, r *http.Request) {
			time.AfterFunc(50*time.Millisecond, func() { cancel(signal) })
			then(w, r)
		})
		result, err := s.migrate(ctx, Options{RetryFor: time.Hour})
		if !errors.Is(err, signal) || len(failure.In(err)) != 0 || result.Failed != 0 || s.count("GET "+secrets) != 0 {
			t.Errorf("%s: got %v and %v", name, result, err)
		}
	}
}

func TestASecretReachesNoLog(t *testing.T) {
	var log strings.Builder
	logger := textlogger.NewLogger(textlogger.NewConfig(textlogger.Verbosity(10), textlogger.Output(&log)))
	result, err := newServer(map[string]int{secrets: 1}).migrate(klog.NewContext(t.Context(), logger), Options{})
	if err != nil || result.Rewritten != 1 || strings.Contains(log.String(), content) {
		t.Errorf("got %v and %v, and the log has %s", result, err, &log)
	}
}

func TestPassingFaultsLoseNoObject(t *testing.T) {
	faults := []http.HandlerFunc{nil, plain(429), plain(503), hangUp, answer(deadWebhook)}
	rapid.Check(t, func(t *rapid.T) {
		objects := rapid.IntRange(0, 12).Draw(t, "objects")
		s := newServer(map[string]int{widgets: objects})
		s.pageSize = rapid.IntRange(1, 5).Draw(t, "page size")
		firstAnswers := map[string]http.HandlerFunc{}
		for i := range objects {
			firstAnswers[fmt.Sprintf("PATCH %s/o%d", widgets, i)] = faults[rapid.IntRange(0, len(faults)-1).Draw(t, "fault")]
			if rapid.Bool().Draw(t, "the token expires") {
				firstAnswers[fmt.Sprint("GET ", widgets, " from ", i)] = expired(fmt.Sprint("new-", i))
			}
		}
		s.intercept = func(call string, before int) http.HandlerFunc {
			if before > 0 {
				return nil
			}
			return firstAnswers[call]
		}
		result, err := s.migrate(t.Context(), Options{RetryFor: briefly})
		if err != nil || result.Objects != objects || result.Rewritten != objects {
			t.Fatalf("got %v and %v", result, err)
		}
	})
}
