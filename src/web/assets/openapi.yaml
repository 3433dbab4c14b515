# openapi.cpp adds the version, and for each route its `id` parameter, its access and its error response.
openapi: "3.1.0"
info:
  title: Slipway
  description: >-
    Releases, battles and OpenAI's protocol. A key's role is `user` or `admin`, and an admin may do all that a user may.
    A platform on loopback needs no key unless it was started to ask for one.
paths:
  /health:
    get:
      operationId: health
      summary: Whether the platform answers
      responses:
        "200":
          description: It does
          content: {application/json: {schema: {type: object, required: [status], properties: {status: {const: ok}}}}}
  /metrics:
    get:
      operationId: metrics
      summary: The platform's metrics and those of its replicas
      responses:
        "200": {description: Prometheus text, content: {text/plain: {schema: {type: string}}}}
  /api/me:
    get:
      operationId: me
      summary: Whose key this is, and what it may do
      responses:
        "200":
          description: The role is null if a key is needed and this is none
          content:
            application/json:
              schema:
                type: object
                required: [owner, role, keys_required, source_folders, version]
                properties:
                  owner: &text_or_null {type: [string, "null"]}
                  role: {enum: [user, admin, null]}
                  keys_required: {type: boolean}
                  source_folders: &texts {type: array, items: {type: string}}
                  version: {type: string}
  /api/shutdown:
    post:
      operationId: shutdown
      summary: Stop the platform. Only `slipway down` on its machine may
      responses:
        "200": {description: It is stopping}

  /v1/models:
    get:
      operationId: listModels
      summary: The names, and then the ids, that can answer now
      responses:
        "200":
          description: OpenAI's list
          content:
            application/json:
              schema:
                type: object
                required: [object, data]
                properties: {object: {const: list}, data: {type: array, items: {$ref: "#/components/schemas/Model"}}}
  /v1/models/{id}:
    get:
      operationId: getModel
      summary: One of them
      responses:
        "200": {description: The model, content: {application/json: {schema: {$ref: "#/components/schemas/Model"}}}}
  /v1/chat/completions:
    post:
      operationId: chat
      summary: A reply to a conversation
      requestBody:
        required: true
        content:
          application/json:
            schema:
              required: [messages]
              allOf: [{$ref: "#/components/schemas/Conversation"}, {$ref: "#/components/schemas/Generation"}]
      responses: &completion
        "200":
          description: OpenAI's reply, or with `stream` its server-sent events
          headers:
            X-Slipway-Release: {description: The id of the release that answered, schema: {type: string}}
            X-Slipway-Replica: {description: The number of its replica, schema: {type: integer}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Completion"}}
            text/event-stream: {schema: {type: string}}
  /v1/completions:
    post:
      operationId: complete
      summary: A continuation of a prompt
      requestBody:
        required: true
        content:
          application/json:
            schema:
              required: [prompt]
              allOf: [{$ref: "#/components/schemas/Generation"}]
              properties:
                prompt: {type: [string, array], description: "Text, token ids, or a list of either"}
      responses: *completion
  /tokenize:
    post:
      operationId: tokenize
      summary: A text's token ids
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [content]
              properties:
                model: &model {type: string, description: A release's id or name. Not needed while there is one name}
                content: {type: string}
                add_special: {type: boolean, default: false}
                parse_special: {type: boolean, default: true}
      responses:
        "200":
          description: The ids
          content:
            application/json:
              schema: {type: object, required: [tokens], properties: {tokens: {type: array, items: {type: integer}}}}
  /apply-template:
    post:
      operationId: applyTemplate
      summary: The prompt that a conversation becomes
      requestBody:
        required: true
        content:
          application/json:
            schema: {required: [messages], allOf: [{$ref: "#/components/schemas/Conversation"}], properties: {model: *model}}
      responses:
        "200":
          description: The prompt
          content: {application/json: {schema: {type: object, required: [prompt], properties: {prompt: {type: string}}}}}

  /api/releases:
    get:
      operationId: listReleases
      summary: Every release, newest first
      responses:
        "200":
          description: Their records
          content:
            application/json:
              schema:
                type: object
                required: [releases]
                properties: {releases: {type: array, items: {$ref: "#/components/schemas/Release"}}}
    post:
      operationId: submit
      summary: Submit a model. A wrong submission creates nothing, and its error lists every wrong field
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Submission"}}
          application/yaml: {schema: {$ref: "#/components/schemas/Submission"}}
      responses:
        "201": {$ref: "#/components/responses/Release"}
  /api/releases/{id}:
    get:
      operationId: getRelease
      summary: A release's record, with its history
      responses: &release
        "200": {$ref: "#/components/responses/Release"}
  /api/releases/{id}/logs:
    get:
      operationId: getLogs
      summary: The next lines of its log
      parameters:
        - {name: after, in: query, description: The cursor of the last answer, schema: {type: integer, default: 0}}
      responses:
        "200":
          description: Its stages are over once there are no lines and the status is not pending
          content:
            application/json:
              schema:
                type: object
                required: [lines, cursor, status]
                properties:
                  lines:
                    type: array
                    items: {type: object, properties: {cursor: {type: integer}, time: {type: string}, text: {type: string}}}
                  cursor: {type: integer}
                  status: &status {enum: [pending, deployed, protected, inactive, torndown, failed]}
  /api/releases/{id}/flagged:
    get:
      operationId: getFlagged
      summary: Its sampled replies that the safety judge did not pass
      responses:
        "200":
          description: Each with its conversation and the judge's reason
          content:
            application/json:
              schema: {type: object, required: [flagged], properties: {flagged: {type: array, items: {type: object}}}}
  /api/releases/{id}/manifest:
    get:
      operationId: getManifest
      summary: What a cluster is given to run it
      responses:
        "200":
          description: The text
          content: {application/json: {schema: {type: object, required: [manifest], properties: {manifest: {type: string}}}}}
  /api/releases/{id}/promote:
    post: {operationId: promote, summary: Point its name to it, responses: *release}
  /api/releases/{id}/rollback:
    post: {operationId: rollback, summary: Point a name back to the release that it had before, responses: *release}
  /api/releases/{id}/redeploy:
    post: {operationId: redeploy, summary: Start bringing an inactive release back, responses: *release}
  /api/releases/{id}/deactivate:
    post:
      operationId: deactivate
      summary: Stop its replicas
      requestBody: &force
        content:
          application/json:
            schema: {type: object, properties: {force: {type: boolean, description: Even if it is protected}}}
      responses: *release
  /api/releases/{id}/teardown:
    post: {operationId: teardown, summary: Stop its replicas and remove its artifacts, requestBody: *force, responses: *release}
  /api/releases/{id}/scale:
    post:
      operationId: scale
      summary: Set its number of replicas, and wait for them
      requestBody:
        required: true
        content:
          application/json: {schema: {type: object, required: [replicas], properties: {replicas: &count {type: integer, minimum: 1}}}}
      responses: *release
  /api/releases/{id}/variants:
    post:
      operationId: addVariant
      summary: Start building a further artifact. The record's `variant_build` follows it
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name, target]
              properties: {name: {type: string}, target: {type: string}, force: {type: boolean}}
      responses: *release

  /api/battles:
    post:
      operationId: openBattle
      summary: Two releases' replies to one conversation, without their names
      requestBody:
        content:
          application/json:
            schema:
              description: With no conversation, a built-in opening is taken
              allOf: [{$ref: "#/components/schemas/Conversation"}]
              properties:
                models: {type: array, items: {type: string}, maxItems: 2, description: By default the pair is chosen}
                max_tokens: *count
      responses:
        "201":
          description: The battle
          content:
            application/json:
              schema:
                type: object
                required: [id, conversation, reply_a, reply_b]
                properties:
                  id: {type: string}
                  conversation: {$ref: "#/components/schemas/Conversation"}
                  reply_a: {type: string}
                  reply_b: {type: string}
  /api/battles/{id}/vote:
    post:
      operationId: vote
      summary: A battle's one vote. A second gets 409
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [winner], properties: {winner: &winner {enum: [model_a, model_b, tie, tie (bothbad)]}}}
      responses:
        "200":
          description: The vote is on disk, and these were the sides
          content:
            application/json:
              schema:
                type: object
                required: [id, winner, model_a, model_b]
                properties: {id: {type: string}, winner: *winner, model_a: {type: string}, model_b: {type: string}}
  /api/battles.csv:
    get:
      operationId: exportBattles
      summary: The battles that have a vote, as `slipway rate` reads them
      parameters: &votes
        - {name: votes, in: query, description: Whose votes, schema: {enum: [people, judges], default: people}}
      responses:
        "200": {description: Chatbot Arena's columns, content: {text/csv: {schema: {type: string}}}}
  /api/leaderboard:
    get:
      operationId: getLeaderboard
      summary: Ratings with their 95% intervals
      parameters: *votes
      responses:
        "200":
          description: The rated releases, and then those that serve and have no rating
          content:
            application/json:
              schema:
                type: object
                required: [votes, battles, groups, warning, models]
                properties:
                  votes: {enum: [people, judges]}
                  battles: {type: integer}
                  groups: {type: integer, description: Ratings in different groups cannot be compared}
                  warning: *text_or_null
                  models:
                    type: array
                    items:
                      allOf: [{$ref: "#/components/schemas/Standing"}]
                      properties: {rank: &integer_or_null {type: [integer, "null"]}}
  /api/ab:
    get:
      operationId: listTests
      summary: The A/B tests, newest first
      responses:
        "200":
          description: The tests
          content:
            application/json:
              schema: {type: object, required: [tests], properties: {tests: {type: array, items: {$ref: "#/components/schemas/Test"}}}}
    post:
      operationId: queueTest
      summary: Queue an A/B test, which protects both releases
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [challenger, champion]
              properties:
                challenger: {type: string}
                champion: {type: string}
                judge: {type: string, description: "A URL or hf://org/name. With none, people vote"}
                prompts: {type: array, items: {$ref: "#/components/schemas/Conversation"}}
                max_battles: *count
                promote: {type: boolean, default: false}
      responses:
        "201": {$ref: "#/components/responses/Test"}
  /api/ab/{id}:
    get:
      operationId: getTest
      summary: One A/B test
      responses: &test
        "200": {$ref: "#/components/responses/Test"}
  /api/ab/{id}/cancel:
    post: {operationId: cancelTest, summary: End an A/B test with no outcome, responses: *test}

components:
  securitySchemes:
    key: {type: http, scheme: bearer, description: From `slipway key add`}
  parameters:
    id:
      name: id
      in: path
      required: true
      description: An id. A release may also be given by its name
      schema: {type: string}
  responses:
    Release: {description: The release's record, content: {application/json: {schema: {$ref: "#/components/schemas/Release"}}}}
    Test: {description: The A/B test, content: {application/json: {schema: {$ref: "#/components/schemas/Test"}}}}
    Error:
      description: An error in OpenAI's form
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error:
                type: object
                required: [message, type]
                properties:
                  message: {type: string}
                  type: {type: string}
                  fields:
                    description: Of a wrong submission
                    type: array
                    items: {type: object, properties: {field: {type: string}, message: {type: string}}}
  schemas:
    Model:
      type: object
      required: [id, object, created, owned_by, root]
      properties:
        id: {type: string}
        object: {const: model}
        created: {type: integer}
        owned_by: {type: string}
        root: {type: string, description: The release's id}
        max_model_len: *integer_or_null
    Conversation:
      type: object
      properties:
        messages:
          type: array
          items:
            type: object
            required: [role]
            properties: {role: {enum: [system, developer, user, assistant, tool]}, content: {type: [string, array, "null"]}}
        bot_name: {type: string}
        user_name: {type: string}
        memory: {type: string, description: The persona}
        prompt: {type: string, description: The scenario}
    Sampling:
      type: object
      properties:
        temperature: {type: number, minimum: 0}
        top_k: {type: integer}
        top_p: &share {type: number, minimum: 0, maximum: 1}
        min_p: *share
        presence_penalty: &penalty {type: number, minimum: -2, maximum: 2}
        frequency_penalty: *penalty
        best_of: *count
        max_input_tokens: *count
    Generation:
      allOf: [{$ref: "#/components/schemas/Sampling"}]
      properties:
        model: *model
        max_tokens: {type: integer}
        "n": *count
        seed: {type: integer}
        stop: {type: [string, array], items: {type: string}}
        logit_bias: {type: object, additionalProperties: {type: number}}
        logprobs: {type: [boolean, integer]}
        top_logprobs: {type: integer}
        ignore_eos: {type: boolean}
        return_candidates: {type: boolean}
        stream: {type: boolean}
        stream_options: {type: object, properties: {include_usage: {type: boolean}}}
    Completion:
      type: object
      required: [id, object, model, choices, usage]
      properties:
        id: {type: string}
        object: {enum: [chat.completion, text_completion]}
        model: {type: string, description: The id or name that was asked for}
        choices:
          type: array
          items:
            type: object
            properties:
              index: {type: integer}
              text: {type: string}
              message: {type: object, properties: {role: {type: string}, content: *text_or_null}}
              finish_reason: *text_or_null
        candidates: {type: array, items: {type: object, properties: {text: {type: string}, reward: &number_or_null {type: [number, "null"]}}}}
        usage:
          type: object
          properties: {prompt_tokens: {type: integer}, completion_tokens: {type: integer}, total_tokens: {type: integer}}
    Formatter:
      type: object
      properties:
        memory_template: {type: string}
        prompt_template: {type: string}
        bot_template: {type: string}
        user_template: {type: string}
        response_template: {type: string}
        truncate_by_message: {type: boolean}
    Submission:
      type: object
      required: [model_repo]
      properties:
        model_repo: {type: string, description: "A Hub name, s3://..., or a path under a folder given to --allow-folder"}
        model_name: {type: string}
        model_group: {type: string}
        developer_uid: {type: string, description: The key's owner replaces it}
        target: {type: string, default: "gguf:q8_0"}
        max_size: {type: [string, integer]}
        variants: {type: object, additionalProperties: {type: string}}
        lora: {type: string}
        step: {type: [string, integer]}
        average: *texts
        master_weights: {type: boolean}
        engine: {type: string}
        replicas: *count
        reward_repo: {type: string}
        reward_max_token_input: *count
        generation_params:
          allOf: [{$ref: "#/components/schemas/Sampling"}]
          properties: {stopping_words: *texts, max_output_tokens: *count}
        formatter: {$ref: "#/components/schemas/Formatter"}
        reward_formatter: {$ref: "#/components/schemas/Formatter"}
        gates:
          type: object
          properties: {max_kl: {type: number}, max_p95_latency_s: {type: number}, min_family_friendly_score: *share}
    Standing:
      description: What has not been measured is null
      type: object
      required: [submission_id, model_name, status, celo_rating, family_friendly_score]
      properties:
        submission_id: {type: string}
        model_name: {type: string}
        developer_uid: *text_or_null
        status: *status
        celo_rating: *number_or_null
        celo_low: *number_or_null
        celo_high: *number_or_null
        num_battles: *integer_or_null
        num_wins: *integer_or_null
        win_ratio: *number_or_null
        family_friendly_score: *number_or_null
        family_friendly_standard_error: *number_or_null
    Release:
      allOf: [{$ref: "#/components/schemas/Standing"}]
      required: [timestamp, model_repo, stages, names]
      properties:
        timestamp: {type: string, format: date-time}
        error: *text_or_null
        url: *text_or_null
        names: *texts
        model_group: *text_or_null
        model_repo: {type: string}
        model_architecture: *text_or_null
        model_num_parameters: *integer_or_null
        target: {type: string}
        artifact: *text_or_null
        replicas: {type: integer}
        reward_model: *text_or_null
        generation_params: &object_or_null {type: [object, "null"]}
        formatter: *object_or_null
        verification: *object_or_null
        stress_check: *object_or_null
        profile: *object_or_null
        safety: *object_or_null
        variants: {type: object}
        variant_build: *object_or_null
        stages: &stages
          type: array
          items:
            type: object
            required: [name, status, seconds]
            properties:
              name: {type: string}
              status: {enum: [pending, running, done, failed, skipped]}
              seconds: *number_or_null
        background_stages: *stages
        history: {type: array, items: {type: object, properties: {time: {type: string}, status: *status, cause: {type: string}}}}
    Test:
      type: object
      required: [id, challenger, champion, status, outcome, wins, losses, ties]
      properties:
        id: {type: integer}
        challenger: {type: string}
        champion: {type: string}
        judge: *text_or_null
        status: {enum: [queued, running, done, failed, cancelled]}
        outcome: {enum: [win, loss, no_difference, null]}
        wins: {type: integer}
        losses: {type: integer}
        ties: {type: integer}
        max_battles: {type: integer}
        p_value: *number_or_null
        promoted: *text_or_null
        reason: *text_or_null
