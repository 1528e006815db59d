package ec2fake

import (
	"slices"
	"strconv"
)

func (*Cloud) describeInstanceTypes(r request) (any, *refusal) {
	filters, refused := r.filters("instance-type")
	type typeXML struct {
		Name     string `xml:"instanceType"`
		CPUs     int    `xml:"vCpuInfo>defaultVCpus"`
		MemoryMB int    `xml:"memoryInfo>sizeInMiB"`
	}
	var reply struct {
		Types []typeXML `xml:"instanceTypeSet>item"`
	}
	for name, size := range instanceTypes {
		if filters.allow("instance-type", name) {
			reply.Types = append(reply.Types, typeXML{name, size.cpus, size.memoryMB})
		}
	}
	return reply, refused
}

func (*Cloud) describeImages(r request) (any, *refusal) {
	type imageXML struct {
		ID         string       `xml:"imageId"`
		RootDevice string       `xml:"rootDeviceName"`
		State      string       `xml:"imageState"`
		Mappings   []mappingXML `xml:"blockDeviceMapping>item"`
	}
	var reply struct {
		Images []imageXML `xml:"imagesSet>item"`
	}
	for _, id := range r.list("ImageId.%d") {
		if !slices.Contains(images, id) {
			return nil, imageNotFound(id)
		}
		reply.Images = append(reply.Images, imageXML{id, RootDevice, "available", []mappingXML{{RootDevice, "8", strconv.FormatBool(id != ImageKeepingRoot)}}})
	}
	return reply, nil
}
