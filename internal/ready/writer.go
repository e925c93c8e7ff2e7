package ready

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

const (
	// writerPause is the time between two looks at the add-on. Each asks the cloud for the control plane's addresses.
	writerPause = 10 * time.Second
	// readLines hold several rounds of either add-on, and quotedLines are those that an error shows.
	readLines, quotedLines = 200, 10
)

// A writerState is what the cluster shows of the add-on that writes its records.
type writerState struct {
	// pod is nil if there is none.
	pod *corev1.Pod
	// log is the end of its log, unless unread says why not.
	log           []string
	unread        error
	controlPlanes []corev1.Node
}

// A writerWatch adds to a dnsCheck why the add-on does not write the record.
type writerWatch struct {
	*dnsCheck
	look func(context.Context) (writerState, error)

	// waits is set while the record is not written.
	waits bool
	// result is that of the look which began at lookedAt. It is nil once that has been taken.
	result   chan writerState
	lookedAt time.Time
	// obstacle is what the last look found, or nil. Each look from firstSeen to lastSeen has found it.
	obstacle            *obstacle
	firstSeen, lastSeen time.Time
}

func (w *writerWatch) check(ctx context.Context) error {
	answer := w.dnsCheck.check(ctx)
	w.waits = slices.ContainsFunc(failure.In(answer), func(c failure.Cause) bool { return c.Rule == failure.DNSPlaceholder })
	if !w.waits {
		return answer
	}
	w.keepLooking(ctx)
	if w.obstacle == nil {
		return answer
	}
	blocked := waiting("the DNS name "+w.name, "%s has not written it: %s", w.writer, w.obstacle.text)
	blocked.Hopeless = w.lastSeen.Sub(w.firstSeen) >= w.obstacle.patience
	return failure.Wrap(blocked, w.obstacle.cause)
}

// keepLooking takes the result of a look, and starts the next when it is due. It does not wait for one, since a machine
// that is booting may not answer at all.
func (w *writerWatch) keepLooking(ctx context.Context) {
	select {
	case state := <-w.result:
		found := w.obstacleIn(state)
		if found != nil && (w.obstacle == nil || w.obstacle.cause.Rule != found.cause.Rule) {
			w.firstSeen = w.lookedAt
		}
		w.obstacle, w.lastSeen, w.result = found, w.lookedAt, nil
	default:
	}
	if w.result != nil || time.Since(w.lookedAt) < writerPause {
		return
	}
	result := make(chan writerState, 1)
	w.result, w.lookedAt = result, time.Now()
	go func() {
		state, _ := w.look(ctx) // An API server that is down shows no obstacle.
		result <- state
	}()
}

// explain describes the add-on, if the record is not written and the last check did not say why.
func (w *writerWatch) explain(ctx context.Context) error {
	if !w.waits || w.obstacle != nil {
		return nil
	}
	state, err := w.look(ctx)
	if err != nil {
		return err
	}
	if state.pod == nil {
		return errors.New(w.writer + " has no pod")
	}
	found := w.obstacleIn(state)
	if found != nil {
		return found.cause.Errorf("%s", found.text)
	}
	text := fmt.Sprintf("%s's pod %s %s", w.writer, state.pod.Name, cmp.Or(kube.PodTrouble(state.pod), "is running"))
	if state.unread != nil {
		return fmt.Errorf("%s; its log cannot be read: %w", text, state.unread)
	}
	return fmt.Errorf("%s; its log ends:\n%s", text, strings.Join(state.log[max(0, len(state.log)-quotedLines):], "\n"))
}

// lookAtWriter connects to the control plane's own address, since the API name does not resolve.
func (c *checker) lookAtWriter(ctx context.Context) (writerState, error) {
	addresses, err := c.Machines.ControlPlaneAddresses(ctx)
	if err != nil {
		return writerState{}, fmt.Errorf("the control plane's own address is unknown: %w", err)
	}
	err = errors.New("no control-plane instance is running")
	for _, address := range addresses {
		var state writerState
		state, err = c.readWriter(ctx, address)
		if err == nil {
			return state, nil
		}
		_, answered := errors.AsType[*apierrors.StatusError](err)
		if answered {
			return state, fmt.Errorf("the API server at %s does not list %s's pod: %w", address, c.writer(), err)
		}
	}
	return writerState{}, failure.Cause{Rule: failure.ControlPlaneDown, Key: c.REST.Host}.Errorf(
		"the API server at %s cannot be reached by the control plane's own address either: %w", c.REST.Host, rootCause(err))
}

func (c *checker) readWriter(ctx context.Context, address string) (writerState, error) {
	ctx, cancel := poll.Within(ctx, 2*probeLimit)
	defer cancel()
	var state writerState
	client, err := kubernetes.NewForConfig(kube.At(c.REST, address))
	if err != nil {
		return state, err
	}
	api := client.CoreV1().Pods(metav1.NamespaceSystem)
	pods, err := api.List(ctx, metav1.ListOptions{LabelSelector: "k8s-app=" + c.writer()})
	if err != nil || len(pods.Items) == 0 {
		return state, err
	}
	newest := slices.MaxFunc(pods.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	state.pod = &newest
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: "node-role.kubernetes.io/control-plane"})
	if err == nil {
		state.controlPlanes = nodes.Items
	}
	log, err := api.GetLogs(newest.Name, &corev1.PodLogOptions{TailLines: new(int64(readLines)), LimitBytes: new(int64(1 << 20))}).DoRaw(ctx)
	state.unread = err
	if err == nil {
		state.log = strings.Split(strings.TrimSpace(string(log)), "\n")
	}
	return state, nil
}
