package storage

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/pause"
)

// azure uses Azure's own client. The portable one escapes % in a key, so it can't find a
// file in a folder such as at=10%3A30 that another engine wrote.
type azure struct{ *container.Client }

func (b azure) read(ctx context.Context, key string, offset, length int64) (io.ReadCloser, int64, error) {
	reply, err := b.NewBlobClient(key).DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset, Count: max(0, length)}})
	if err != nil {
		return nil, 0, err
	}
	size := value(reply.ContentLength)
	if _, whole, ranged := strings.Cut(value(reply.ContentRange), "/"); ranged {
		size, _ = strconv.ParseInt(whole, 10, 64) // 0 means unknown
	}
	return reply.Body, size, nil
}

func (b azure) stat(ctx context.Context, key string) (int64, time.Time, error) {
	reply, err := b.NewBlobClient(key).GetProperties(ctx, nil)
	return value(reply.ContentLength), value(reply.LastModified), err
}

func (b azure) write(ctx context.Context, key string, content *io.SectionReader, onlyNew bool) error {
	options := &blockblob.UploadOptions{HTTPHeaders: &blob.HTTPHeaders{BlobContentType: new(contentType)}}
	if onlyNew {
		options.AccessConditions = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	}
	_, err := b.NewBlockBlobClient(key).Upload(ctx, streaming.NopCloser(content), options)
	return err
}

func (b azure) duplicate(ctx context.Context, from, to string) error {
	target := b.NewBlobClient(to)
	started, err := target.StartCopyFromURL(ctx, b.NewBlobClient(from).URL(), nil)
	status := value(started.CopyStatus)
	for err == nil && status == blob.CopyStatusTypePending {
		var now blob.GetPropertiesResponse
		if err = pause.For(ctx, 100*time.Millisecond); err == nil {
			now, err = target.GetProperties(ctx, nil)
		}
		status = value(now.CopyStatus)
	}
	if err == nil && status != blob.CopyStatusTypeSuccess {
		return fmt.Errorf("the copy ended as %q", status)
	}
	return err
}

func (b azure) remove(ctx context.Context, key string) error {
	_, err := b.NewBlobClient(key).Delete(ctx, nil)
	return err
}

func (b azure) list(ctx context.Context, prefix string) (keys []string, err error) {
	for pages := b.NewListBlobsHierarchyPager("/", &container.ListBlobsHierarchyOptions{Prefix: &prefix}); pages.More(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, folder := range value(page.Segment).BlobPrefixes {
			keys = append(keys, value(folder.Name))
		}
		for _, file := range value(page.Segment).BlobItems {
			keys = append(keys, value(file.Name))
		}
	}
	return keys, nil
}

// value is what an optional field of a reply holds.
func value[T any](field *T) (v T) {
	if field != nil {
		v = *field
	}
	return v
}
