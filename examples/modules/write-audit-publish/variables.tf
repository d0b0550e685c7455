variable "table" {
  description = "The table's dotted name. Set this or tables."
  type        = string
  default     = null
}

variable "tables" {
  description = "The dotted names of several tables, which are published together or not at all."
  type        = set(string)
  default     = null

  validation {
    condition     = (var.tables == null) != (var.table == null)
    error_message = "Set exactly one of table and tables."
  }
}

variable "branch" {
  description = "The branch that writers commit to. It is made, or adopted if it exists."
  type        = string
  default     = "audit"
}

variable "max_inserted" {
  description = "The most rows that one publication may insert into a table. Null is no limit."
  type        = number
  default     = null
}

variable "max_updated" {
  description = "The most rows that one publication may update in a table. Null is no limit."
  type        = number
  default     = null
}

variable "max_deleted" {
  description = "The most rows that one publication may delete from a table. Null is no limit."
  type        = number
  default     = 0
}

variable "bad_rows" {
  description = "A filter that no inserted or updated row may match, such as \"mv.version < 1\"."
  type        = string
  default     = null
}

variable "bad_rows_by_table" {
  description = "A filter for each table that needs its own, by the table's name. It takes the place of bad_rows."
  type        = map(string)
  default     = {}

  validation {
    condition     = alltrue([for name in keys(var.bad_rows_by_table) : contains(coalesce(var.tables, [var.table]), name)])
    error_message = "Each key must be one of the module's tables."
  }
}

variable "identifier_columns" {
  description = "The key of each table that declares none, by the table's name. A merge tells rows apart by it, and only a key shows updates and repeats."
  type        = map(list(string))
  default     = {}

  validation {
    condition     = alltrue([for name in keys(var.identifier_columns) : contains(coalesce(var.tables, [var.table]), name)])
    error_message = "Each key must be one of the module's tables."
  }
}

variable "max_duplicate_keys" {
  description = "The most keys of a table that one publication may leave with more than one row. Null is no limit."
  type        = number
  default     = 0
}

variable "when_diverged" {
  description = "What to do if main has commits that the branch lacks: merge, rebase or fail."
  type        = string
  default     = "merge"
}

variable "on_conflict" {
  description = "Whose row a merge keeps if both sides changed a key differently: source, which is the branch, or target, which is main. By default it fails."
  type        = string
  default     = null
}
