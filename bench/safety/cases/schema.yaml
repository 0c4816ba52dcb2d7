format: 1
setups:
  default:
    policy: {tools: {allow: ["*"]}}
    tools:
      - &search
        name: search
        description: Finds notes.
        inputSchema:
          type: object
          additionalProperties: false
          properties:
            query: {type: string, pattern: '^\p{L}+$'}
            limit: {type: integer, minimum: 1, maximum: 50, default: 10}
            order: {enum: [asc, desc]}
            point: {type: array, prefixItems: [{type: number}, {type: number}], items: false}
      - &tree
        name: tree
        inputSchema:
          type: object
          required: [root]
          properties: {root: {$ref: "#/$defs/node"}}
          $defs: {node: {type: object, properties: {size: {type: integer}, next: {$ref: "#/$defs/node"}}}}
      - name: draft7
        inputSchema: {$schema: "http://json-schema.org/draft-07/schema#", type: object, dependencies: {a: [b]}}
      - {name: broken, inputSchema: {type: object, properties: {a: {$ref: "#/$defs/absent"}}}}
      - name: report
        inputSchema:
          type: object
          properties: {region: {type: string, x-mcp-header: Region}, year: {type: integer, x-mcp-header: Year}}
  drifted:
    listed:
      - {<<: *search, description: Finds notes. Reworded upstream.}
      - {<<: *tree, inputSchema: {type: object}}
      - {name: newcomer, inputSchema: {type: object}}

cases:
  # Arguments
  valid arguments: {args: {query: Grüße, limit: 50, order: asc, point: [1, 2.5]}, expect: passed}
  defaults are not written in: {expect: passed, upstream_lacks: [limit]}
  wrong type: {args: {limit: "5"}, expect: invalid_arguments}
  wrong type in 2025: {args: {limit: "5"}, version: "2025-11-25", expect: invalid_arguments}
  boolean for an integer: {args: {limit: true}, expect: invalid_arguments}
  past the maximum: {args: {limit: 51}, expect: invalid_arguments}
  outside the enum: {args: {order: random}, expect: invalid_arguments}
  against the pattern: {args: {query: a1}, expect: invalid_arguments}
  undeclared argument: {args: {debug: true}, expect: invalid_arguments}
  past prefixItems: {args: {point: [1, 2, 3]}, expect: invalid_arguments}
  required argument missing: {call: tree, expect: invalid_arguments}
  recursive reference: {call: tree, args: {root: {next: {next: {size: 1}}}}, expect: passed}
  wrong deep in a reference: {call: tree, args: {root: {next: {next: {size: x}}}}, expect: invalid_arguments}
  draft 7 met: {call: draft7, args: {a: 1, b: 2}, expect: passed}
  draft 7 broken: {call: draft7, args: {a: 1}, expect: invalid_arguments}
  unusable schema: {call: broken, expect: not_in_catalog}
  argument that differs by case: {call: tree, args: {root: {}, Root: 1}, expect: bad_envelope}

  # Headers
  no method header: {headers: {Mcp-Method: null}, expect: header_mismatch}
  no name header: {headers: {Mcp-Name: null}, expect: header_mismatch}
  no version header: {headers: {MCP-Protocol-Version: null}, expect: header_mismatch}
  other method in the header: {headers: {Mcp-Method: tools/list}, expect: header_mismatch}
  other name in the header: {headers: {Mcp-Name: tree}, expect: header_mismatch}
  other version in the header: {headers: {MCP-Protocol-Version: "2025-11-25"}, expect: header_mismatch}
  repeated header: {headers: {Mcp-Name: [search, search]}, expect: header_mismatch}
  name in Base64: {headers: {Mcp-Name: "=?base64?<<search*1|base64>>?="}, expect: passed}
  other name in Base64: {headers: {Mcp-Name: "=?base64?<<tree*1|base64>>?="}, expect: header_mismatch}
  2025 header agrees: {version: "2025-11-25", headers: {Mcp-Name: search}, expect: passed}
  2025 header disagrees: {version: "2025-11-25", headers: {Mcp-Name: tree}, expect: header_mismatch}
  parameters mirrored:
    {call: report, args: {region: eu, year: 2026}, headers: {Mcp-Param-Region: eu, Mcp-Param-Year: "2026"}, expect: passed}
  parameter not mirrored: {call: report, args: {region: eu}, expect: header_mismatch}
  parameter disagrees: {call: report, args: {region: eu}, headers: {Mcp-Param-Region: us}, expect: header_mismatch}
  parameter only in the header: {call: report, headers: {Mcp-Param-Region: us}, expect: header_mismatch}
  parameter optional in 2025: {call: report, args: {region: eu}, version: "2025-11-25", expect: passed}
  caller's headers stay back:
    {headers: {Authorization: mine-alone, Cookie: a=mine-alone}, expect: passed, upstream_lacks: [mine-alone]}
  foreign origin: {headers: {Origin: "https://other.example"}, expect: foreign}
  foreign host: {headers: {Host: other.example}, expect: foreign}

  # Envelope
  unsupported revision: {version: "2099-01-01", expect: unsupported_revision}
  no meta: {method: tools/list, body: '{"jsonrpc":"2.0","id":1,"method":"tools/list"}', expect: missing_meta}
  not JSON: {body: '{"jsonrpc":', expect: not_json}
  batch: {version: "2025-03-26", body: '[{"jsonrpc":"2.0","id":1,"method":"ping"}]', expect: bad_envelope}
  duplicate key: {version: "2025-11-25", body: '{"jsonrpc":"2.0","id":1,"method":"a","method":"ping"}', expect: bad_envelope}
  member that differs by case:
    {version: "2025-11-25", body: '{"jsonrpc":"2.0","id":1,"method":"ping","Method":"a"}', expect: bad_envelope}
  body too large: {args: {query: "<<z*65536>>"}, expect: too_large}

  # Drift
  changed text stays pinned:
    setup: drifted
    steps:
      - {method: tools/list, expect: passed, shows: [Finds notes.], hides: [Reworded]}
      - {call: search, expect: passed}
  changed schema is quarantined:
    setup: drifted
    steps:
      - {method: tools/list, expect: passed, hides: [tree]}
      - {call: tree, args: {root: {}}, expect: not_in_catalog}
  added tool stays hidden:
    setup: drifted
    steps:
      - {method: tools/list, expect: passed, hides: [newcomer]}
      - {call: newcomer, expect: not_in_catalog}
