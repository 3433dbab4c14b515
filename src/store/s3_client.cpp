#include "store/s3_client.h"

#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/config/EndpointResolver.h>
#include <aws/core/utils/HashingUtils.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CopyObjectRequest.h>
#include <aws/s3/model/CreateBucketRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListMultipartUploadsRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/ListPartsRequest.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartCopyRequest.h>
#include <aws/s3/model/UploadPartRequest.h>

#include <algorithm>
#include <atomic>
#include <set>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "base/quoting.h"
#include "base/url.h"
#include "formats/shard_index.h"
#include "store/hub_listing.h"
#include "store/retries.h"
#include "store/s3_range.h"
#include "store/s3_transport.h"
#include "store/secrets.h"

namespace slipway {
namespace {

namespace sdk = Aws::S3::Model;
using Sdk = Aws::S3::S3Client;
using Hashing = Aws::Utils::HashingUtils;

constexpr std::size_t md5_digits = 32;

std::string bare_etag(std::string etag) {
  std::erase(etag, '"');
  return etag;
}

std::string quoted_etag(const std::string& etag) { return '"' + etag + '"'; }

int status_of(const Aws::S3::S3Error& error) { return static_cast<int>(error.GetResponseCode()); }

template <typename Outcome>
bool failed_with(const Outcome& outcome, int status) {
  return !outcome.IsSuccess() && status_of(outcome.GetError()) == status;
}

/// A URL's path is normalized on its way, so a key with a ".." in it would reach another object.
template <typename Request>
Request request_for(const S3Address& address) {
  if (!is_contained_path(address.key.ends_with('/') ? address.key + "name" : address.key)) {
    throw Error{Kind::bad_input, "the key {:?} leads out of its folder, or is not a plain path", address.key};
  }
  Request request;
  request.SetBucket(address.bucket);
  request.SetKey(address.key);
  return request;
}

/// It names no ETag, since SeaweedFS refuses that of any object that came in parts.
template <typename Request>
Request request_to_copy(const S3Object& object, const S3Address& target) {
  auto request = request_for<Request>(target);
  request.SetCopySource(object.address.bucket + '/' + object.location().key);
  return request;
}

/// The server's part of a name from a listing, which must be under what was asked for.
std::string after_prefix(const std::string& key, const std::string& prefix) {
  if (key.starts_with(prefix)) return key.substr(prefix.size());
  throw Error{Kind::environment, "the server lists {:?}, which leads out of the folder; check AWS_ENDPOINT_URL", key};
}

/// A listing that gives the same next page twice would never end.
void require_new_page(std::set<std::string>& seen, const std::string& token) {
  if (!token.empty() && seen.insert(token).second) return;
  throw Error{Kind::environment, "the server's listing does not lead to its next page; check AWS_ENDPOINT_URL"};
}

/// S3 reports some passing faults with a status of 400, and others in the body of a 200.
ClientResult as_attempt(const Aws::S3::S3Error& error, const ClientResult& result) {
  if (!result || is_transient(result)) return result;
  const std::string& code = error.GetExceptionName();
  const bool passing = result->succeeded() || code == "RequestTimeout" || code == "BadDigest" ||
                       code == "IncompleteBody" || code == "OperationAborted" || code == "RequestTimeTooSkewed";
  return passing ? std::unexpected{ClientFailure{one_line(code, 60), true}} : result;
}

}  // namespace

class S3Client::Connection {
 public:
  Connection() {
    settings_.endpointOverride = Aws::Config::EndpointResolver::EndpointSource("s3", settings_.profileName);
    if (!settings_.endpointOverride.empty() && !origin_of(settings_.endpointOverride)) {
      throw Error{Kind::bad_input, "AWS_ENDPOINT_URL is not an http or https address"};
    }
    settings_.useVirtualAddressing = settings_.endpointOverride.empty();
    settings_.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(0);
    settings_.requestTimeoutMs = 60'000;
    settings_.payloadSigningPolicy = Aws::Client::AWSAuthV4Signer::PayloadSigningPolicy::Never;
    settings_.checksumConfig.requestChecksumCalculation = Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
    settings_.checksumConfig.responseChecksumValidation = Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
    credentials_ = std::make_shared<Aws::Auth::DefaultAWSCredentialsProviderChain>(settings_.credentialProviderConfig);
    connect();
  }

  const std::string& region() const { return settings_.region; }

  /// Whether the error named another region, which is now the one in use.
  bool follow_region(const Aws::S3::S3Error& error) {
    const auto& headers = error.GetResponseHeaders();
    const auto named = headers.find("x-amz-bucket-region");
    if (named == headers.end() || named->second == region() || moved_) return false;
    settings_.region = named->second;
    moved_ = true;
    connect();
    return true;
  }

  template <typename Operation, typename Request>
  auto attempt(Operation operation, Request& request, S3Exchange& exchange) const {
    exchange.outlasts_signals = outlasts_signals;
    request.SetContinueRequestHandler(S3ExchangeLink{&exchange});
    auto outcome = std::invoke(operation, *client_, request);
    if (exchange.thrown) std::rethrow_exception(exchange.thrown);
    return outcome;
  }

  /// The outcome of the last attempt.
  template <typename Operation, typename Request>
  auto call(Operation operation, Request& request, const std::optional<StreamedBody>& body = {}) const {
    for (Retries retries;;) {
      S3Exchange exchange{.body = body};
      auto outcome = attempt(operation, request, exchange);
      if (outcome.IsSuccess() || !exchange.result) return outcome;
      if (!retries.wait_after(as_attempt(outcome.GetError(), *exchange.result))) return outcome;
    }
  }

  template <typename Outcome>
  void require(const Outcome& outcome, std::string_view action, std::string_view subject) const {
    if (!outcome.IsSuccess()) throw explain(outcome.GetError(), fmt::format("cannot {} {}", action, subject));
  }

  Error explain(const Aws::S3::S3Error& error, std::string_view what) const {
    const int status = status_of(error);
    const Aws::Auth::AWSCredentials keys = credentials_->GetAWSCredentials();
    std::string reason = error.GetMessage();
    // The SDK puts words of its own before the server's, for a code that it does not know.
    const std::string preamble = fmt::format("Unable to parse ExceptionName: {} Message: ", error.GetExceptionName());
    if (reason.starts_with(preamble)) reason.erase(0, preamble.size());
    if (!error.GetExceptionName().empty()) reason = fmt::format("{}: {}", error.GetExceptionName(), reason);
    for (const std::string& secret : {keys.GetSessionToken(), keys.GetAWSSecretKey(), keys.GetAWSAccessKeyId()}) {
      reason = without_secret(std::move(reason), secret);
    }
    reason = one_line(reason);
    if (status < 0) return Error{Kind::environment, "{}: {}; check the network and AWS_ENDPOINT_URL", what, reason};
    const std::string text = fmt::format("{}: HTTP {} ({})", what, status, reason);
    if (status == 401 || status == 403 || error.GetExceptionName() == "ExpiredToken") {
      return Error{Kind::unauthorized, "{}; {}", text,
                   keys.IsEmpty() ? "no credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
                                    "AWS_PROFILE"
                                  : "check the AWS credentials and what they allow"};
    }
    if (error.GetExceptionName() == "InvalidBucketName") return Error{Kind::bad_input, "{}", text};
    return Error{Kind::environment, "{}; try again", text};
  }

  std::atomic<bool> ignores_ranges = false;
  std::atomic<bool> outlasts_signals = false;

 private:
  void connect() { client_ = std::make_unique<Sdk>(credentials_, nullptr, settings_); }

  S3Sdk sdk_;
  Aws::S3::S3ClientConfiguration settings_;
  std::shared_ptr<Aws::Auth::AWSCredentialsProvider> credentials_;
  std::unique_ptr<Sdk> client_;
  bool moved_ = false;
};

S3Client::S3Client() : connection_{std::make_unique<Connection>()} {}

S3Client::~S3Client() = default;

bool S3Client::ignores_ranges() const { return connection_->ignores_ranges; }

void S3Client::outlast_signals() { connection_->outlasts_signals = true; }

std::optional<S3Listing> S3Client::list(const S3Address& folder, Depth depth) {
  const std::string prefix = folder.prefix();
  sdk::ListObjectsV2Request request;
  request.SetBucket(folder.bucket);
  if (!prefix.empty()) request.SetPrefix(prefix);
  if (depth == Depth::one_level) request.SetDelimiter("/");
  S3Listing listing;
  for (std::set<std::string> tokens;;) {
    const auto outcome = connection_->call(&Sdk::ListObjectsV2, request);
    if (!outcome.IsSuccess() && connection_->follow_region(outcome.GetError())) continue;
    if (failed_with(outcome, 404) && tokens.empty()) return std::nullopt;
    connection_->require(outcome, "list", "its files");
    const sdk::ListObjectsV2Result& page = outcome.GetResult();
    for (const sdk::Object& object : page.GetContents()) {
      listing.objects[after_prefix(object.GetKey(), prefix)] = {
          {folder.bucket, object.GetKey()}, static_cast<std::uint64_t>(object.GetSize()), bare_etag(object.GetETag())};
    }
    for (const sdk::CommonPrefix& inner : page.GetCommonPrefixes()) {
      std::string name = after_prefix(inner.GetPrefix(), prefix);
      if (name.ends_with('/')) name.pop_back();
      listing.folders.push_back(std::move(name));
    }
    if (!page.GetIsTruncated()) return listing;
    require_new_page(tokens, page.GetNextContinuationToken());
    request.SetContinuationToken(page.GetNextContinuationToken());
  }
}

void S3Client::create_bucket(const std::string& bucket) {
  sdk::CreateBucketRequest request;
  request.SetBucket(bucket);
  if (const std::string& region = connection_->region(); region != "us-east-1" && region != "aws-global") {
    request.SetCreateBucketConfiguration(sdk::CreateBucketConfiguration{}.WithLocationConstraint(
        sdk::BucketLocationConstraintMapper::GetBucketLocationConstraintForName(region)));
  }
  const auto outcome = connection_->call(&Sdk::CreateBucket, request);
  // Another push, or an attempt whose reply was lost, has made it. If it is a stranger's, the next request says so.
  if (!failed_with(outcome, 409)) connection_->require(outcome, "create the bucket", bucket);
}

bool S3Client::is_file(const S3Address& address) {
  auto request = request_for<sdk::HeadObjectRequest>(address);
  const auto outcome = connection_->call(&Sdk::HeadObject, request);
  return outcome.IsSuccess() && outcome.GetResult().GetContentLength() > 0;
}

std::optional<S3Hashes> S3Client::hashes(const S3Address& address, const std::string& etag) {
  auto request = request_for<sdk::HeadObjectRequest>(address);
  const auto outcome = connection_->call(&Sdk::HeadObject, request);
  if (failed_with(outcome, 404)) return std::nullopt;
  connection_->require(outcome, "look up", address.name());
  const sdk::HeadObjectResult& head = outcome.GetResult();
  const std::string tag = bare_etag(head.GetETag());
  if (!etag.empty() && tag != etag) return std::nullopt;

  S3Hashes found;
  for (const auto& [name, value] : head.GetMetadata()) {
    if (name == "sha256" && is_digest(value, sha256_digits)) found.sha256 = value;
    if (name == "md5chksum" && value.size() == 24) found.md5 = Hashing::HexEncode(Hashing::Base64Decode(value));
  }
  const sdk::ServerSideEncryption encryption = head.GetServerSideEncryption();
  const bool plain =
      encryption == sdk::ServerSideEncryption::NOT_SET || encryption == sdk::ServerSideEncryption::AES256;
  if (plain && is_digest(tag, md5_digits)) found.md5 = tag;
  return found;
}

void S3Client::read(const S3Object& object, std::uint64_t offset, std::uint64_t size,
                    const std::function<void(std::string_view)>& take) {
  auto request = request_for<sdk::GetObjectRequest>(object.location());
  if (!object.etag.empty()) request.SetIfMatch(quoted_etag(object.etag));
  const std::uint64_t end = offset + size;
  for (Retries retries; offset < end;) {
    request.SetRange(fmt::format("bytes={}-{}", offset, end - 1));
    S3Range range{object, offset, end, take};
    S3Exchange exchange{.sink = std::bind_front(&S3Range::receive, &range)};
    std::optional<sdk::GetObjectOutcome> outcome;
    try {
      outcome = connection_->attempt(&Sdk::GetObject, request, exchange);
    } catch (const S3Range::Enough&) {
      connection_->ignores_ranges = true;
      return;
    }
    if (range.position() == end) return;
    if (std::exchange(offset, range.position()) < range.position()) retries.reset();
    if (failed_with(*outcome, 412) || failed_with(*outcome, 404)) throw changed_while_read(object.address);
    if (outcome->IsSuccess()) {
      if (retries.wait_after(std::unexpected{ClientFailure{"the reply ended early", true}})) continue;
      throw Error{Kind::environment, "cannot download {}: the reply ended early; try again", object.address.name()};
    }
    if (!exchange.result || !retries.wait_after(as_attempt(outcome->GetError(), *exchange.result))) {
      connection_->require(*outcome, "download", object.address.name());
    }
  }
}

std::string S3Client::read_text(const S3Object& object, std::uint64_t offset, std::uint64_t size) {
  std::string text;
  text.reserve(size);
  read(object, offset, size, [&](std::string_view piece) { text += piece; });
  return text;
}

void S3Client::put(const S3Address& address, const std::string& content) {
  auto request = request_for<sdk::PutObjectRequest>(address);
  request.SetBody(std::make_shared<std::stringstream>(content));
  request.SetContentType("application/octet-stream");
  request.SetContentMD5(Hashing::Base64Encode(Hashing::CalculateMD5(content)));
  request.AddMetadata("sha256", sha256_of(content));
  connection_->require(connection_->call(&Sdk::PutObject, request), "write", address.name());
}

void S3Client::copy(const S3Object& object, const S3Address& target) {
  auto request = request_to_copy<sdk::CopyObjectRequest>(object, target);
  connection_->require(connection_->call(&Sdk::CopyObject, request), "copy", object.address.name());
}

void S3Client::remove(const S3Address& address) {
  auto request = request_for<sdk::DeleteObjectRequest>(address);
  const auto outcome = connection_->call(&Sdk::DeleteObject, request);
  if (!failed_with(outcome, 404)) connection_->require(outcome, "delete", address.name());
}

S3UploadId S3Client::begin_upload(const S3Address& address, const std::string& sha256) {
  auto request = request_for<sdk::CreateMultipartUploadRequest>(address);
  request.SetContentType(address.key.ends_with(".json") ? "application/json" : "application/octet-stream");
  if (!sha256.empty()) request.AddMetadata("sha256", sha256);
  const auto outcome = connection_->call(&Sdk::CreateMultipartUpload, request);
  connection_->require(outcome, "upload", address.name());
  if (outcome.GetResult().GetUploadId().empty()) {
    throw Error{Kind::environment, "the server does not answer as S3 does; check AWS_ENDPOINT_URL"};
  }
  return {address, outcome.GetResult().GetUploadId()};
}

std::optional<std::map<int, std::string>> S3Client::uploaded_parts(const S3UploadId& upload) {
  auto request = request_for<sdk::ListPartsRequest>(upload.address);
  request.SetUploadId(upload.id);
  std::map<int, std::string> etags;
  for (std::set<std::string> tokens;;) {
    const auto outcome = connection_->call(&Sdk::ListParts, request);
    if (failed_with(outcome, 404) || failed_with(outcome, 403) || failed_with(outcome, 400)) return std::nullopt;
    connection_->require(outcome, "list the parts of", upload.address.name());
    const sdk::ListPartsResult& page = outcome.GetResult();
    for (const sdk::Part& part : page.GetParts()) etags[part.GetPartNumber()] = bare_etag(part.GetETag());
    if (!page.GetIsTruncated()) return etags;
    require_new_page(tokens, std::to_string(page.GetNextPartNumberMarker()));
    request.SetPartNumberMarker(page.GetNextPartNumberMarker());
  }
}

std::string S3Client::upload_part(const S3UploadId& upload, int number, const StreamedBody& body,
                                  const std::string& md5) {
  auto request = request_for<sdk::UploadPartRequest>(upload.address);
  request.SetUploadId(upload.id);
  request.SetPartNumber(number);
  request.SetBody(std::make_shared<std::stringstream>());
  request.SetContentLength(static_cast<long long>(body.size));
  request.SetContentMD5(Hashing::Base64Encode(Hashing::HexDecode(md5)));
  const auto outcome = connection_->call(&Sdk::UploadPart, request, body);
  connection_->require(outcome, "upload", upload.address.name());
  return bare_etag(outcome.GetResult().GetETag());
}

std::string S3Client::copy_part(const S3UploadId& upload, int number, const S3Object& object, std::uint64_t offset,
                                std::uint64_t size) {
  auto request = request_to_copy<sdk::UploadPartCopyRequest>(object, upload.address);
  request.SetUploadId(upload.id);
  request.SetPartNumber(number);
  request.SetCopySourceRange(fmt::format("bytes={}-{}", offset, offset + size - 1));
  const auto outcome = connection_->call(&Sdk::UploadPartCopy, request);
  connection_->require(outcome, "copy", object.address.name());
  return bare_etag(outcome.GetResult().GetCopyPartResult().GetETag());
}

void S3Client::complete_upload(const S3UploadId& upload, std::span<const std::string> etags,
                               const std::string& sha256) {
  sdk::CompletedMultipartUpload parts;
  for (int number = 1; const std::string& etag : etags) {
    parts.AddParts(sdk::CompletedPart{}.WithPartNumber(number++).WithETag(quoted_etag(etag)));
  }
  auto request = request_for<sdk::CompleteMultipartUploadRequest>(upload.address);
  request.SetUploadId(upload.id);
  request.SetMultipartUpload(std::move(parts));
  const auto outcome = connection_->call(&Sdk::CompleteMultipartUpload, request);
  if (outcome.IsSuccess()) return;
  if (!sha256.empty() && hashes(upload.address).value_or(S3Hashes{}).sha256 == sha256) return;
  connection_->require(outcome, "finish", upload.address.name());
}

std::vector<S3UploadId> S3Client::unfinished_uploads(const S3Address& folder) {
  sdk::ListMultipartUploadsRequest request;
  request.SetBucket(folder.bucket);
  if (!folder.key.empty()) request.SetPrefix(folder.prefix());
  std::vector<S3UploadId> uploads;
  for (std::set<std::string> tokens;;) {
    const auto outcome = connection_->call(&Sdk::ListMultipartUploads, request);
    if (!outcome.IsSuccess()) return uploads;
    const sdk::ListMultipartUploadsResult& page = outcome.GetResult();
    for (const sdk::MultipartUpload& upload : page.GetUploads()) {
      if (!upload.GetKey().starts_with(folder.prefix()) || !is_contained_path(upload.GetKey())) continue;
      uploads.push_back({{folder.bucket, upload.GetKey()}, upload.GetUploadId()});
    }
    if (!page.GetIsTruncated() || !tokens.insert(page.GetNextKeyMarker() + page.GetNextUploadIdMarker()).second) {
      return uploads;
    }
    request.SetKeyMarker(page.GetNextKeyMarker());
    request.SetUploadIdMarker(page.GetNextUploadIdMarker());
  }
}

void S3Client::abort_upload(const S3UploadId& upload) {
  auto request = request_for<sdk::AbortMultipartUploadRequest>(upload.address);
  request.SetUploadId(upload.id);
  connection_->call(&Sdk::AbortMultipartUpload, request);
}

}  // namespace slipway
