package schedule

import "github.com/pressurelab/pressurelab/lab/scenario"

// longestNames bounds the text in any one event.
func (p *Plan) longestNames() scenario.Size {
	const keyNumber = len("-4294967295")
	var topic, class, tenant, key int
	for _, c := range p.Classes {
		topic, class = max(topic, len(p.Scenario.Topic), len(c.Topic)), max(class, len(c.Name))
		key = max(key, len(c.KeyName)+keyNumber, len(c.Name)+keyNumber)
		for _, traced := range c.traced {
			key = max(key, len(traced))
		}
	}
	for _, t := range p.Scenario.Tenants {
		tenant = max(tenant, len(t.Name)+len(t.Name+"/")) // it starts the key too
	}
	return scenario.Size(len(p.Scenario.Name) + topic + class + tenant + key)
}
