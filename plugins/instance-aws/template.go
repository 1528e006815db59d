package aws

// Template describes an instance. Its fields win over those of its launch template.
type Template struct {
	AMI                string            `remuda:"ami" doc:"The image's ID, since an alias could change unnoticed. Required without a launch template."`
	InstanceType       string            `remuda:"instance_type" doc:"Such as m7g.large. Required without a launch template."`
	LaunchTemplate     *LaunchTemplate   `remuda:"launch_template" doc:"Supplies whatever is not set here. If it defines network interfaces, leave subnet_id, security_group_ids and private_ip unset."`
	SubnetID           string            `remuda:"subnet_id" doc:"The subnet, which decides the zone and whether there is a public address."`
	SecurityGroupIDs   []string          `remuda:"security_group_ids" doc:"By default, the VPC's default group."`
	IAMInstanceProfile string            `remuda:"iam_instance_profile" doc:"An instance profile's name or ARN."`
	KeyName            string            `remuda:"key_name" doc:"The name of an SSH key pair."`
	UserData           string            `remuda:"user_data,sensitive" doc:"Plain text, up to 16,384 bytes."`
	UserDataBase64     string            `remuda:"user_data_base64,sensitive" doc:"In place of user_data, for gzip and other binary forms."`
	RootVolume         *RootVolume       `remuda:"root_volume" doc:"Changes to the image's boot disk, which dies with the instance."`
	MetadataOptions    *MetadataOptions  `remuda:"metadata_options" doc:"The instance metadata service. IMDSv2 is required by default, even over a launch template."`
	Hibernation        bool              `remuda:"hibernation" doc:"Lets a warm pool suspend the instance. The root disk must be encrypted, and have room for the memory."`
	Spot               bool              `remuda:"spot" doc:"Makes a one-time spot request. An interrupted instance is replaced."`
	SpotMaxPrice       string            `remuda:"spot_max_price" doc:"US dollars an hour; by default the on-demand price. Ignored without spot."`
	Tags               map[string]string `remuda:"tags" doc:"Up to 43 besides Name, for the instance and its root disk. No key may start with aws: or remuda-. Without a launch template, Name defaults to CLUSTER-GROUP or CLUSTER-GROUP-MEMBER."`
	PrivateIP          string            `remuda:"private_ip" doc:"A quorum member's fixed address in the subnet."`
	Volumes            []Volume          `remuda:"volumes" doc:"A quorum member's existing data disk, which is never deleted."`
	TargetGroupARNs    []string          `remuda:"target_group_arns" doc:"Target groups of type instance, joined on their own port and drained before termination."`
}

// LaunchTemplate names one version of an EC2 launch template.
type LaunchTemplate struct {
	ID   string `remuda:"id" doc:"The launch template's ID."`
	Name string `remuda:"name" doc:"Its name, in place of id."`
	// Version cannot be $Latest or $Default: they would change instances without changing the revision.
	Version int `remuda:"version,required" doc:"A version number; $Latest and $Default are not allowed."`
}

// RootVolume overrides the boot disk's properties.
type RootVolume struct {
	VolumeSize int    `remuda:"volume_size" doc:"In GiB."`
	VolumeType string `remuda:"volume_type" doc:"Such as gp3."`
	IOPS       int    `remuda:"iops" doc:"For gp3, io1 and io2."`
	Throughput int    `remuda:"throughput" doc:"In MiB/s, for gp3."`
	Encrypted  bool   `remuda:"encrypted" doc:"Encrypt the disk even if the image is not encrypted."`
	KMSKeyID   string `remuda:"kms_key_id" doc:"The key to encrypt with."`
	DeviceName string `remuda:"device_name" doc:"The image's root device. Looked up when ami is set."`
}

// MetadataOptions configure the instance metadata service.
type MetadataOptions struct {
	HTTPTokens string `remuda:"http_tokens" default:"required" doc:"required for IMDSv2 only, or optional to allow IMDSv1."`
	HopLimit   int    `remuda:"http_put_response_hop_limit" doc:"1 to 64. Containers usually need 2."`
	ExposeTags bool   `remuda:"instance_metadata_tags" doc:"Let the instance read its own tags. Always on in a launch for a warm pool."`
}

// Volume is an existing EBS volume to attach.
type Volume struct {
	VolumeID   string `remuda:"volume_id,required" doc:"A volume in the subnet's availability zone."`
	DeviceName string `remuda:"device_name,required" doc:"Such as /dev/sdf."`
}
