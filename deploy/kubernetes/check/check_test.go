// Package check decodes the manifests strictly, against Kubernetes' own API types.
package check

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"testing"

	apps "k8s.io/api/apps/v1"
	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

func decode(manifest []byte) (objects []runtime.Object, err error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(apps.AddToScheme, batch.AddToScheme, core.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return nil, err
	}
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	for document := range bytes.SplitSeq(manifest, []byte("\n---\n")) {
		object, _, err := decoder.Decode(document, nil, nil)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

func load(t *testing.T, path string) (manifest []byte, objects []runtime.Object) {
	t.Helper()
	manifest, err := os.ReadFile(path)
	if err == nil {
		objects, err = decode(manifest)
	}
	if err != nil {
		t.Fatal(err)
	}
	return manifest, objects
}

func size(t *testing.T, pod core.PodSpec) int32 {
	t.Helper()
	env := pod.Containers[0].Env
	n, err := strconv.ParseInt(env[slices.IndexFunc(env, func(v core.EnvVar) bool { return v.Name == "MUSTER_SIZE" })].Value, 10, 32)
	if err != nil {
		t.Fatal(err)
	}
	return int32(n)
}

func TestTheJobStartsEveryRankAtOnce(t *testing.T) {
	_, objects := load(t, "../job.yaml")
	job := objects[0].(*batch.Job).Spec
	if n := size(t, job.Template.Spec); *job.CompletionMode != batch.IndexedCompletion || *job.Completions != n || *job.Parallelism != n {
		t.Errorf("%s with %d completions, %d at once, for %d ranks", *job.CompletionMode, *job.Completions, *job.Parallelism, n)
	}
	if policy := job.Template.Spec.RestartPolicy; policy != core.RestartPolicyNever {
		t.Errorf("backoffLimitPerIndex does not go with the restart policy %s", policy)
	}
}

func TestTheStatefulSetStartsEveryRankAtOnce(t *testing.T) {
	_, objects := load(t, "../statefulset.yaml")
	service, set := objects[0].(*core.Service), objects[1].(*apps.StatefulSet).Spec
	if n := size(t, set.Template.Spec); set.PodManagementPolicy != apps.ParallelPodManagement || *set.Replicas < n {
		t.Errorf("%s with %d replicas, for %d ranks", set.PodManagementPolicy, *set.Replicas, n)
	}
	if set.ServiceName != service.Name || !labels.Equals(set.Selector.MatchLabels, set.Template.Labels) ||
		!labels.Equals(service.Spec.Selector, set.Template.Labels) {
		t.Error("the service, the set and its pods do not name each other")
	}
}

func TestAMistakeWouldBeFound(t *testing.T) {
	manifest, _ := load(t, "../job.yaml")
	for right, wrong := range map[string]string{
		"mountPath": "mountpath", "parallelism": "completions", `"4"`: "4", "batch/v1": "batch/v2",
	} {
		if _, err := decode(bytes.Replace(manifest, []byte(right), []byte(wrong), 1)); err == nil {
			t.Errorf("%s in place of %s was accepted", wrong, right)
		}
	}
}
