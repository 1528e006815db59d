package gce

import (
	"cmp"
	"context"

	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/remuda/remuda/sdk"
)

// HasAlias leaves out a family in Image, which Compute Engine resolves at each launch. Pinning that
// would change the revision of a template that nobody has touched.
func (t Template) HasAlias() bool { return t.ImageFamily != "" }

// Resolve replaces ImageFamily with the family's newest image, which is the same in every zone.
func (p *provider) Resolve(ctx context.Context, template Template) (Template, error) {
	if !template.HasAlias() {
		return template, nil
	}
	project, family := template.family()
	if family == "" {
		return Template{}, template.checkImage()
	}
	a, err := p.cloud.open(ctx)
	if err != nil {
		return Template{}, err
	}
	project = cmp.Or(project, a.project)
	image, err := a.images.GetFromFamily(ctx, &computepb.GetFromFamilyImageRequest{Project: project, Family: family}, once)
	if isNotFound(err) {
		return Template{}, sdk.FieldErrorf("image_family", "project %s has no family %s, or only deprecated images in it", project, family)
	} else if err != nil {
		return Template{}, classify(err, "reading image family %s", template.ImageFamily)
	}
	template.Image, template.ImageFamily = "projects/"+project+"/global/images/"+image.GetName(), ""
	return template, nil
}

// family takes ImageFamily apart. The project is empty if it names none.
func (t Template) family() (project, name string) {
	match := familyPattern.FindStringSubmatch(t.ImageFamily)
	if match == nil {
		return "", ""
	}
	return cmp.Or(match[1], match[2]), match[3]
}

// sourceImage returns the path of the image or family to boot from, or nothing if the template names none.
func (t Template) sourceImage() string {
	switch project, family := t.family(); {
	case project != "":
		return "projects/" + project + "/global/images/family/" + family
	case family != "":
		return "global/images/family/" + family
	case t.Image != "":
		return imagePath(t.Image)
	}
	return ""
}
