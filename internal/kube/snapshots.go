package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

const (
	contentsPath       = "/apis/snapshot.storage.k8s.io/v1/volumesnapshotcontents"
	contentsDefinition = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/volumesnapshotcontents.snapshot.storage.k8s.io"
)

// A snapshotContent is the part of a VolumeSnapshotContent that says which snapshot it means, and its policy.
type snapshotContent struct {
	Spec struct {
		DeletionPolicy    string
		Source            struct{ SnapshotHandle string }
		VolumeSnapshotRef struct{ UID string }
	}
	Status struct{ SnapshotHandle string }
}

// name returns the last part of the snapshot's handle. Before there is a handle, it returns the name that the
// snapshotter passes to the driver. That is a tag of the snapshot on AWS, and its name on GCE.
func (c snapshotContent) name() string {
	return path.Base(cmp.Or(c.Status.SnapshotHandle, c.Spec.Source.SnapshotHandle, "snapshot-"+c.Spec.VolumeSnapshotRef.UID))
}

// SnapshotDeletes maps each snapshot that a VolumeSnapshotContent names to whether all its contents have the
// deletion policy Delete. hasAPI is false if the cluster does not define that resource.
func SnapshotDeletes(ctx context.Context, client rest.Interface) (deletes map[string]bool, hasAPI bool, err error) {
	deletes = map[string]bool{}
	next := ""
	for {
		result := client.Get().AbsPath(contentsPath).Param("limit", "500").Param("continue", next).Do(ctx)
		err = result.Error()
		if apierrors.IsNotFound(err) {
			// The server also says that while it starts, and if it serves only another version.
			_, definitionErr := Get(ctx, client, contentsDefinition)
			if apierrors.IsNotFound(definitionErr) {
				return nil, false, nil
			}
		}
		var page struct {
			Metadata struct{ Continue string }
			Items    []snapshotContent
		}
		if err == nil {
			body, _ := result.Raw()
			err = json.Unmarshal(body, &page)
		}
		if err != nil {
			return nil, false, fmt.Errorf("listing the VolumeSnapshotContents: %w", err)
		}
		for _, content := range page.Items {
			othersDelete, seen := deletes[content.name()]
			deletes[content.name()] = content.Spec.DeletionPolicy == "Delete" && (othersDelete || !seen)
		}
		next = page.Metadata.Continue
		if next == "" {
			return deletes, true, nil
		}
	}
}
