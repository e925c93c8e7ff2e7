package azure

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/authorization/armauthorization/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources"
	"k8s.io/utils/ptr"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
)

// clientOptions retry throttling and server errors for about a minute.
var clientOptions = policy.ClientOptions{Retry: policy.RetryOptions{MaxRetries: 6}, Telemetry: policy.TelemetryOptions{ApplicationID: "kubetest2-kops"}}

// newCredential chooses as kops does, so that both have the same identity.
func newCredential() (azcore.TokenCredential, error) {
	credential, err := azidentity.NewDefaultAzureCredential(nil)
	if err != nil {
		return nil, fmt.Errorf("finding credentials for Azure: %w", err)
	}
	return maskedCredential{credential}, nil
}

// maskedCredential makes each token known to package redact.
type maskedCredential struct{ azcore.TokenCredential }

func (m maskedCredential) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := m.TokenCredential.GetToken(ctx, options)
	redact.Add(token.Token)
	return token, err
}

// clients are those of one subscription.
type clients struct {
	groups      *armresources.ResourceGroupsClient
	resources   *armresources.Client
	assignments *armauthorization.RoleAssignmentsClient
	general     *arm.Client
}

func (m *memory) connect(subscription string) (clients, error) {
	if subscription == "" {
		return clients{}, cloud.SettingError("AZURE_SUBSCRIPTION_ID is not set")
	}
	credential, err := m.credential()
	if err != nil {
		return clients{}, err
	}
	options := &arm.ClientOptions{ClientOptions: clientOptions, DisableRPRegistration: true}
	groups, groupsErr := armresources.NewResourceGroupsClient(subscription, credential, options)
	resources, resourcesErr := armresources.NewClient(subscription, credential, options)
	assignments, assignmentsErr := armauthorization.NewRoleAssignmentsClient(subscription, credential, options)
	general, generalErr := arm.NewClient("kubetest2-kops", "v1.0.0", credential, options)
	return clients{groups, resources, assignments, general}, errors.Join(groupsErr, resourcesErr, assignmentsErr, generalErr)
}

func allPages[Page, Item any](ctx context.Context, pager *runtime.Pager[Page], items func(Page) []Item) (all []Item, err error) {
	for pager.More() {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return nil, brief(err)
		}
		all = append(all, items(page)...)
	}
	return all, nil
}

// await waits for an operation that has begun with err, so that a failure which comes late is not lost.
func await[Result any](ctx context.Context, operation *runtime.Poller[Result], err error) error {
	if err == nil {
		_, err = operation.PollUntilDone(ctx, &runtime.PollUntilDoneOptions{Frequency: 2 * time.Second})
	}
	return brief(err)
}

// An apiError says in one line what the SDK's error takes a dozen for.
type apiError struct {
	status     int
	code, text string
}

func (e apiError) Error() string { return e.text }

func brief(err error) error {
	failed, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return err
	}
	var answer struct{ Error struct{ Message string } }
	body, _ := runtime.Payload(failed.RawResponse)
	_ = json.Unmarshal(body, &answer) // Blob storage answers in XML, and its code says enough.
	request := failed.RawResponse.Request
	text := fmt.Sprintf("%s %s%s: %d %s: %s", request.Method, request.URL.Host, request.URL.Path, failed.StatusCode, failed.ErrorCode, answer.Error.Message)
	return apiError{failed.StatusCode, failed.ErrorCode, strings.TrimSuffix(text, ": ")}
}

// isNotFound is false for a missing subscription, since that may be the wrong one.
func isNotFound(err error) bool {
	failed, _ := errors.AsType[apiError](err)
	return failed.status == http.StatusNotFound && failed.code != "SubscriptionNotFound"
}

func tagsOf(pointers map[string]*string) map[string]string {
	tags := map[string]string{}
	for key, value := range pointers {
		tags[key] = ptr.Deref(value, "")
	}
	return withUpstreamJob(tags)
}
