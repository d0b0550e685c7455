package columnar

import "github.com/apache/iceberg-go"

// StoredVariant stands for the type variant where values are copied from file to file, since their JSON would lose types.
// Its members have no field ids in a file.
var StoredVariant = &iceberg.StructType{FieldList: []iceberg.NestedField{
	{ID: -2, Name: "metadata", Type: iceberg.PrimitiveTypes.Binary, Required: true},
	{ID: -3, Name: "value", Type: iceberg.PrimitiveTypes.Binary, Required: true},
}}
