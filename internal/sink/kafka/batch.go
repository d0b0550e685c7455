package kafka

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// batchOverhead is the most that a batch of one message adds to its key and value.
const batchOverhead = 100

// batch is messages for one partition, in Kafka's record batch format. It is used again once Kafka has it.
type batch struct {
	partition, count int32
	messages         []byte
	// payload is messages, or packed if that is smaller.
	payload, packed, wire []byte
	// offset is where the broker has put the first message. It is -1 if it did not say.
	offset int64
}

var batchPool = sync.Pool{New: func() any { return new(batch) }}

func newBatch(partition int32) *batch {
	b := batchPool.Get().(*batch)
	b.partition, b.count, b.messages = partition, 0, b.messages[:0]
	return b
}

func (b *batch) free() { batchPool.Put(b) }

func varintBytes(n int) int { return (bits.Len64(uint64(n<<1^n>>63)|1) + 6) / 7 }

// lengthOf stands for an empty part as null.
func lengthOf(part []byte) int {
	if len(part) == 0 {
		return -1
	}
	return len(part)
}

// add appends a message with no header. It is kmsg.Record's AppendTo, less what makes that slow.
func (b *batch) add(key, opening, value []byte) {
	const fixed = 3 // its attributes, its time from the batch's, and its count of headers
	keyLength, valueLength := lengthOf(key), lengthOf(value)
	if valueLength < 0 {
		opening = nil
	}
	valueLength += len(opening)
	size := fixed + varintBytes(int(b.count)) + varintBytes(keyLength) + len(key) + varintBytes(valueLength) + len(opening) + len(value)
	text := append(binary.AppendVarint(b.messages, int64(size)), 0, 0)
	text = append(binary.AppendVarint(binary.AppendVarint(text, int64(b.count)), int64(keyLength)), key...)
	text = append(binary.AppendVarint(text, int64(valueLength)), opening...)
	b.messages = append(append(text, value...), 0)
	b.count++
}

// batchOf is a batch of one message, which may have headers.
func batchOf(message kmsg.Record) *batch {
	b := newBatch(0)
	message.Length = int32(len(message.AppendTo(nil)) - 1)
	b.count, b.messages = 1, message.AppendTo(b.messages)
	return b
}

// compress comes after the last message.
func (b *batch) compress() {
	b.packed = slices.Grow(b.packed[:0], s2.MaxEncodedLen(len(b.messages)))
	b.payload = s2.EncodeSnappy(b.packed[:cap(b.packed)], b.messages)
	if len(b.payload) >= len(b.messages) {
		b.payload = b.messages
	}
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// stamp makes the wire form of a compressed batch, as a producer's next in its partition.
func (b *batch) stamp(producerID int64, epoch int16, sequence int32) {
	const snappy, transactional = 2, 1 << 4
	const lengthAt, checksumAt = 8, 17
	now := time.Now().UnixMilli()
	header := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, Attributes: transactional, LastOffsetDelta: b.count - 1, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: producerID, ProducerEpoch: epoch, FirstSequence: sequence, NumRecords: b.count, Records: b.payload,
	}
	if len(b.payload) < len(b.messages) {
		header.Attributes |= snappy
	}
	b.wire = header.AppendTo(b.wire[:0])
	binary.BigEndian.PutUint32(b.wire[lengthAt:], uint32(len(b.wire)-lengthAt-4))
	binary.BigEndian.PutUint32(b.wire[checksumAt:], crc32.Checksum(b.wire[checksumAt+4:], castagnoli))
}
