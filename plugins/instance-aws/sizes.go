package aws

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// askAgainAfter spaces the look-ups of a type that EC2 would not describe.
const askAgainAfter = 5 * time.Minute

// sizeCatalog remembers the CPUs and memory of instance types, which never change.
type sizeCatalog struct {
	mu     sync.Mutex
	byType map[string]size
}

type size struct {
	cpus, memoryMB int
	// failedAt is set if the look-up gave nothing.
	failedAt time.Time
}

// fillSizes leaves sizes at zero if it cannot learn them: they inform the registry and decide nothing.
func (p *provider) fillSizes(ctx context.Context, machines []machine) {
	for names := range slices.Chunk(p.sizes.missing(machines), idsPerFilter) {
		learned, err := p.describeSizes(ctx, names)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			p.log.Warn("instances are listed without their memory", "error", classify(err, "describing instance types"))
		}
		p.sizes.add(learned)
	}
	p.sizes.apply(machines)
}

func (p *provider) describeSizes(ctx context.Context, names []string) (map[string]size, error) {
	sizes := map[string]size{}
	for _, name := range names {
		sizes[name] = size{failedAt: time.Now()}
	}
	query := &ec2.DescribeInstanceTypesInput{Filters: []types.Filter{filterOn("instance-type", names...)}}
	for page, err := range pagesOf(ctx, ec2.NewDescribeInstanceTypesPaginator(p.ec2, query)) {
		if err != nil {
			return sizes, err
		}
		for _, info := range page.InstanceTypes {
			if info.VCpuInfo != nil && info.MemoryInfo != nil {
				sizes[string(info.InstanceType)] = size{
					cpus:     int(aws.ToInt32(info.VCpuInfo.DefaultVCpus)),
					memoryMB: int(aws.ToInt64(info.MemoryInfo.SizeInMiB)),
				}
			}
		}
	}
	return sizes, nil
}

func (c *sizeCatalog) missing(machines []machine) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	names := map[string]bool{}
	for _, m := range machines {
		if s := c.byType[m.instanceType]; s.memoryMB == 0 && time.Since(s.failedAt) > askAgainAfter {
			names[m.instanceType] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func (c *sizeCatalog) add(sizes map[string]size) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byType == nil {
		c.byType = map[string]size{}
	}
	maps.Copy(c.byType, sizes)
}

func (c *sizeCatalog) apply(machines []machine) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range machines {
		m := &machines[i]
		s := c.byType[m.instanceType]
		m.CPUs, m.MemoryMB = cmp.Or(m.CPUs, s.cpus), s.memoryMB
	}
}
