package aws

// Template describes an instance. Its fields win over those of its launch template.
type Template struct {
	AMI                string            `remuda:"ami" doc:"The image's ID. Required without ami_parameter or a launch template."`
	AMIParameter       string            `remuda:"ami_parameter" doc:"In place of ami, a Systems Manager parameter that holds one. Pinned at each apply."`
	InstanceType       string            `remuda:"instance_type" doc:"Such as m7g.large. Required without instance_types or a launch template."`
	InstanceTypes      []string          `remuda:"instance_types" doc:"In place of instance_type, several for EC2 to choose from, best first."`
	OnDemandStrategy   string            `remuda:"on_demand_allocation_strategy" doc:"prioritized, the default, or lowest-price."`
	SpotStrategy       string            `remuda:"spot_allocation_strategy" doc:"price-capacity-optimized, the default, or another of EC2 Fleet's."`
	LaunchTemplate     *LaunchTemplate   `remuda:"launch_template" doc:"Supplies whatever is not set here."`
	SubnetID           string            `remuda:"subnet_id" doc:"The subnet, which decides the zone."`
	PublicIP           *bool             `remuda:"public_ip" doc:"Whether to get a public IPv4 address. By default the subnet decides."`
	SecurityGroupIDs   []string          `remuda:"security_group_ids" doc:"By default, the VPC's default group."`
	IAMInstanceProfile string            `remuda:"iam_instance_profile" doc:"An instance profile's name or ARN."`
	KeyName            string            `remuda:"key_name" doc:"The name of an SSH key pair."`
	UserData           string            `remuda:"user_data,sensitive" doc:"Plain text, up to 16,384 bytes."`
	UserDataBase64     string            `remuda:"user_data_base64,sensitive" doc:"In place of user_data, for gzip and other binary forms."`
	RootVolume         *RootVolume       `remuda:"root_volume" doc:"Changes to the image's boot disk, which dies with the instance."`
	MetadataOptions    *MetadataOptions  `remuda:"metadata_options" doc:"The instance metadata service. IMDSv2 is required by default, even over a launch template."`
	Hibernation        bool              `remuda:"hibernation" doc:"Lets a warm pool suspend the instance. The root disk must be encrypted, and have room for the memory."`
	Spot               *bool             `remuda:"spot" doc:"Makes a one-time spot request. An interrupted instance is replaced."`
	SpotMaxPrice       string            `remuda:"spot_max_price" doc:"US dollars an hour; by default the on-demand price. Ignored without spot."`
	Tags               map[string]string `remuda:"tags" doc:"Up to 43 besides Name, for the instance and its root disk. No key may start with aws: or remuda-. Without a launch template, Name defaults to CLUSTER-GROUP or CLUSTER-GROUP-MEMBER."`
	PrivateIP          string            `remuda:"private_ip" doc:"A quorum member's fixed address in the subnet. Not with instance_types."`
	Volumes            []Volume          `remuda:"volumes" doc:"A quorum member's existing data disk, which is never deleted."`
	DataVolumes        []DataVolume      `remuda:"data_volumes" doc:"A quorum member's data disk, which is created once, and never resized, moved or deleted."`
	ElasticIP          string            `remuda:"elastic_ip" doc:"The allocation ID of a quorum member's Elastic IP address."`
	TargetGroupARNs    []string          `remuda:"target_group_arns,in_place" doc:"Target groups of type instance, joined on their own port and drained before termination."`
	TargetGroups       []TargetGroup     `remuda:"target_groups,in_place" doc:"The same, with options."`
}

// LaunchTemplate names one version of an EC2 launch template.
type LaunchTemplate struct {
	ID      string `remuda:"id" doc:"The launch template's ID."`
	Name    string `remuda:"name" doc:"Its name, in place of id."`
	Version int    `remuda:"version" doc:"A version number. For $Latest, use version_alias."`
	// VersionAlias is a field of its own, since making Version a string would change every revision's hash.
	VersionAlias string `remuda:"version_alias" doc:"$Latest or $Default, in place of version. Pinned at each apply."`
}

// RootVolume overrides the boot disk's properties.
type RootVolume struct {
	Disk
	DeviceName string `remuda:"device_name" doc:"By default, the image's root device."`
}

// Disk holds what root and data volumes have in common.
type Disk struct {
	VolumeSize int    `remuda:"volume_size" doc:"In GiB."`
	VolumeType string `remuda:"volume_type" doc:"Such as gp3."`
	IOPS       int    `remuda:"iops" doc:"For gp3, io1 and io2."`
	Throughput int    `remuda:"throughput" doc:"In MiB/s, for gp3."`
	Encrypted  bool   `remuda:"encrypted" doc:"Encrypt the disk even if its source is not encrypted."`
	KMSKeyID   string `remuda:"kms_key_id" doc:"The key to encrypt with."`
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

// DataVolume is an EBS volume that the plugin creates for a member.
type DataVolume struct {
	DeviceName string `remuda:"device_name,required" doc:"Such as /dev/sdf. With the member's name, it identifies the disk."`
	SnapshotID string `remuda:"snapshot_id" doc:"What the disk starts with. By default it is empty."`
	Disk
}

// TargetGroup is a target group to join.
type TargetGroup struct {
	ARN              string `remuda:"arn,required" doc:"The target group's ARN."`
	Port             int    `remuda:"port" doc:"By default, the target group's."`
	ReplaceUnhealthy bool   `remuda:"replace_unhealthy" doc:"An instance that has served is unhealthy while this group says so. One that is deregistered by hand is neither replaced nor put back."`
}
