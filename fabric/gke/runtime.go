package gke

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/kube"
	"github.com/reachwire/reachwire/internal/packed"
	"github.com/reachwire/reachwire/internal/words"
)

const (
	// maxPods counts pod templates that differ in their interfaces or nodeSelector.
	maxPods          = 1000
	maxManifestDepth = 200
	draDeviceClass   = "mrdma.google.com"

	defaultInterfaceKey = apiGroup + "/default-interface"
)

// A Runtime is a workload: what the pods of some manifests ask for. The zero
// value stands for no workload.
type Runtime struct {
	files []string
	pods  []*pod
	// misplaced are objects with the annotation on their own metadata, from where it reaches no pod.
	misplaced []string
	usesDRA   bool
	// badDefaults holds the objects whose default interface GKE would refuse.
	badDefaults map[badDefault][]string
}

// A badDefault is what is wrong with a pod's default interface, and the name that it should have.
type badDefault struct{ problem, right string }

// defaultInterfaceOf checks what GKE's network plugin demands of each pod with the interfaces annotation.
func defaultInterfaceOf(annotations map[string]any, interfaces []podInterface) (bad badDefault, err error) {
	bad.right = interfaces[0].Name
	var names []string
	for _, entry := range interfaces {
		if names = append(names, entry.Name); isDefault(entry.Network) {
			bad.right = entry.Name
		}
	}
	value, present := annotations[defaultInterfaceKey]
	switch name, _ := value.(string); {
	case !present:
		bad.problem = fmt.Sprintf("The pod has %s, and no %s.", interfacesKey, defaultInterfaceKey)
	case !slices.Contains(names, name):
		bad.problem = fmt.Sprintf("%s is %.40q, which is none of the pod's interfaces (%s).", defaultInterfaceKey, name, list(names))
		err = refusePlaceholder(name)
	}
	return bad, err
}

// A podInterface is one entry of the interfaces annotation.
type podInterface struct {
	Name    string `json:"interfaceName"`
	Network string `json:"network,omitempty"`
	// Object names a NetworkInterface, in place of a network.
	Object string `json:"interface,omitempty"`
}

// A pod stands for all the pod templates that ask for the same.
type pod struct {
	owners     []string
	interfaces []podInterface
	selector   machine
}

// extras returns the interfaces other than that of the default network.
func (p *pod) extras() []podInterface {
	return group.Where(p.interfaces, func(i podInterface) bool { return !isDefault(i.Network) })
}

// Read adds the pods of any manifests in JSON or YAML: it searches every
// metadata.annotations of every document. The name of the input is for messages.
func (r *Runtime) Read(input io.Reader, name string) error {
	r.files = append(r.files, name)
	return kube.Read(input, name, func(object kube.Object) error {
		var tree any
		if err := object.Decode(&tree); err != nil {
			return err
		}
		return r.search(object, tree, nil)
	})
}

func (r *Runtime) search(object kube.Object, value any, path []string) error {
	if len(path) > maxManifestDepth {
		return object.Errorf("nested more than %d deep", maxManifestDepth)
	}
	switch value := value.(type) {
	case []any:
		for i, element := range value {
			if err := r.search(object, element, append(path, fmt.Sprintf("[%d]", i))); err != nil {
				return err
			}
		}
	case map[string]any:
		r.usesDRA = r.usesDRA || value["deviceClassName"] == draDeviceClass
		if err := r.addPod(object, value, len(path) == 0); err != nil {
			return object.Errorf("%s: %w", strings.TrimPrefix(strings.Join(path, "")+".metadata.annotations", "."), err)
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if err := r.search(object, value[key], append(path, "."+key)); err != nil {
				return err
			}
		}
	}
	return nil
}

var placeholder = regexp.MustCompile(`\$\{[^}]{0,60}\}?|\{\{[^}]{0,60}\}{0,2}|\$\(?[A-Za-z_]\w{0,60}\)?`)

func refusePlaceholder(text string) error {
	if found := placeholder.FindString(text); found != "" {
		return fmt.Errorf("%s is an unrendered placeholder; render the template first", found)
	}
	return nil
}

// interfacesOf returns the entries of the interfaces annotation, if there is one.
func interfacesOf(annotations any) ([]podInterface, error) {
	if text, ok := annotations.(string); ok {
		return nil, cmp.Or(refusePlaceholder(text), fmt.Errorf("is the text %.40q, not a mapping", text))
	}
	values, ok := annotations.(map[string]any)
	if !ok && annotations != nil {
		return nil, fmt.Errorf("is not a mapping, so %s cannot be read", interfacesKey)
	}
	if err := refusePlaceholder(strings.Join(slices.Sorted(maps.Keys(values)), " ")); err != nil {
		return nil, err
	}
	value, present := values[interfacesKey]
	if !present {
		return nil, nil
	}
	text, ok := value.(string)
	if !ok || strings.TrimSpace(text) == "null" {
		return nil, fmt.Errorf("%s must be a string that holds a JSON list; quote it", interfacesKey)
	}
	list, err := decodeList[podInterface](interfacesKey, text)
	if err = cmp.Or(refusePlaceholder(text), err); err != nil {
		return nil, err
	}
	for i, entry := range list {
		if entry.Name == "" || (entry.Network == "") == (entry.Object == "") {
			return nil, fmt.Errorf("entry %d of %s needs interfaceName, and either network or interface", i+1, interfacesKey)
		}
	}
	return list, nil
}

var podCodec = packed.For[pod]()

func (r *Runtime) addPod(object kube.Object, template map[string]any, topLevel bool) error {
	metadata, _ := template["metadata"].(map[string]any)
	interfaces, err := interfacesOf(metadata["annotations"])
	p := &pod{interfaces: interfaces, selector: selectorOf(template)}
	if err != nil || len(interfaces) == 0 {
		return err
	}
	podCodec.EditStrings(p, words.OneLine)
	owner := strings.TrimSuffix(object.Kind+"/"+object.Metadata.Name, "/")
	annotations, _ := metadata["annotations"].(map[string]any)
	bad, err := defaultInterfaceOf(annotations, interfaces)
	if bad.problem != "" && (!topLevel || object.Kind == "Pod") {
		if r.badDefaults == nil {
			r.badDefaults = map[badDefault][]string{}
		}
		r.badDefaults[bad] = append(r.badDefaults[bad], owner)
	}
	if err != nil || len(p.extras()) == 0 {
		return err
	}
	if topLevel && object.Kind != "Pod" {
		r.misplaced = append(r.misplaced, owner)
	}
	i := slices.IndexFunc(r.pods, func(q *pod) bool { return q.selector == p.selector && slices.Equal(q.interfaces, p.interfaces) })
	if i < 0 {
		if len(r.pods) == maxPods {
			return fmt.Errorf("more than %d different pod templates", maxPods)
		}
		i, r.pods = len(r.pods), append(r.pods, p)
	}
	r.pods[i].owners = append(r.pods[i].owners, owner)
	return nil
}

func selectorOf(template map[string]any) machine {
	spec, _ := template["spec"].(map[string]any)
	selector, _ := spec["nodeSelector"].(map[string]any)
	labels := map[string]string{}
	for key, value := range selector {
		if text, ok := value.(string); ok && !placeholder.MatchString(text) {
			labels[key] = text
		}
	}
	return machineOf(labels)
}
