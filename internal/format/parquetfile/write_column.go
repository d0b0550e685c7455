package parquetfile

import (
	"cmp"
	"context"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/pool"
)

var zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20),
		zstd.WithLowerEncoderMem(true), zstd.WithAllLitEntropyCompression(true), zstd.WithZeroFrames(true))
})

// packedColumn is one leaf of a row group, as it is stored. Its offsets count from its start.
type packedColumn struct {
	format.ColumnMetaData
	// pages have their headers, and are from the pool. If indexed is set, the first is a dictionary.
	pages   [][]byte
	indexed bool
}

// columnPacker has the buffers that it takes to pack a column.
type columnPacker struct {
	packedColumn
	dictionary          dictionaryMaker
	content, compressed []byte
	err                 error
}

var columnPackers = sync.Pool{New: func() any { return new(columnPacker) }}

// packColumn compresses one leaf of the row group, with a dictionary if its values repeat. It is a parallel.Producer.
func (w *Writer) packColumn(_ context.Context, index int, yield func(packedColumn) error) error {
	p, leaf := columnPackers.Get().(*columnPacker), w.encoder.leaves[index]
	defer columnPackers.Put(p)
	pages := make([]plainPage, len(w.group))
	for i := range w.group {
		pages[i] = w.group[i].leaves[index]
	}
	p.err, p.packedColumn = nil, packedColumn{indexed: p.dictionary.build(leaf.physical, pages), ColumnMetaData: format.ColumnMetaData{
		Type: leaf.physical, PathInSchema: leaf.path, Codec: format.Zstd, Encoding: []format.Encoding{format.Plain, format.RLE},
	}}
	encoding := format.Plain
	if p.indexed {
		encoding = format.RLEDictionary
		p.add(p.dictionary.entries, format.PageHeader{
			Type:                 format.DictionaryPage,
			DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(p.dictionary.count), Encoding: format.Plain}),
		})
		p.Encoding, p.DataPageOffset = append(p.Encoding, encoding), p.TotalCompressedSize
	}
	indexes := p.dictionary.indexes
	for _, page := range pages {
		content := page.content
		if present := page.values - page.nulls; p.indexed {
			p.content = appendIndexes(append(p.content[:0], content[:page.start]...), indexes[:present], p.dictionary.count)
			content, indexes = p.content, indexes[present:]
		}
		p.add(content, format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
			NumValues: int32(page.values), Statistics: format.Statistics{NullCount: page.nulls},
			Encoding: encoding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		})})
		p.NumValues += page.values
		p.Statistics.NullCount += page.nulls
		pool.Give(page.content)
	}
	if p.err != nil {
		return p.err
	}
	return yield(p.packedColumn)
}

// add compresses a page, and fills in its header's sizes.
func (p *columnPacker) add(content []byte, header format.PageHeader) {
	encoder, err := zstdEncoder()
	if err != nil {
		p.err = err
		return
	}
	p.compressed = encoder.EncodeAll(content, p.compressed[:0])
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(content)), int32(len(p.compressed))
	head, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	stored := append(append(pool.Take[byte](len(head) + len(p.compressed))[:0], head...), p.compressed...)
	p.pages, p.err = append(p.pages, stored), cmp.Or(p.err, err)
	p.TotalUncompressedSize += int64(len(head) + len(content))
	p.TotalCompressedSize += int64(len(stored))
}
