name: orders on two topics
topics: 2
partitionsPerTopic: 6
keyDistributor: KEY_ROUND_ROBIN
messageSize: 1024
payloadFile: "payload/orders.data"
subscriptionsPerTopic: 1
consumerPerSubscription: 3
producersPerTopic: 2
producerRate: 500
consumerBacklogSizeGB: 0
testDurationMinutes: 2
